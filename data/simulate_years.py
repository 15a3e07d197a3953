"""Write motor_years.parquet: three years of the simulated motor portfolio, in which no policy is real.

Year by year the insurer writes more young drivers and more in towns, and like policies claim 5% more often.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from simulate_motor import portfolio

YEARS = [2022, 2023, 2024]
COLUMNS = ["driver_age", "bonus_malus", "power", "vehicle_age", "fuel", "density", "exposure", "claims"]


def book(year: int) -> pd.DataFrame:
    rng, policies, since = np.random.default_rng(year), portfolio(year)[COLUMNS], year - YEARS[1]
    appeal = 0.06 * (45 - policies.driver_age) + 0.5 * np.log(policies.density / 400)
    written = policies[rng.random(len(policies)) < 1 / (1 + np.exp(-0.5 - 0.7 * since * appeal))]
    return written.assign(year=year, claims=rng.binomial(written.claims, 1.05 ** (year - YEARS[-1])))


if __name__ == "__main__":
    books = pd.concat(map(book, YEARS)).astype({"year": np.int32, "claims": np.int32})
    books.to_parquet(Path(__file__).with_name("motor_years.parquet"), compression="zstd", index=False)
