"""Write book.parquet: three years of a simulated motor book, in which no policy is real.

Today's tariff knows age, bonus-malus and power. It knows nothing of the postcode or of mileage, which both
matter, and it underprices the young. Of three scores on offer, `credit_score` carries news, `usage_score` is
mileage with some noise added, and `vehicle_score` only repeats the power.
"""

from pathlib import Path

import numpy as np
import pandas as pd

POLICIES, POSTCODES = 90_000, 600


def book(seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)

    def noise(spread: float = 1.0) -> np.ndarray:
        return rng.normal(0, spread, POLICIES)

    age = np.minimum(18 + rng.gamma(3.5, 8, POLICIES), 88).round()
    youth, care = np.exp((18 - age) / 9), noise()
    bonus_malus = 5 * np.clip(11 + 12 * youth - care + noise(1.6), 10, 36).round()
    power = np.clip(7 + 1.8 * noise() - 2 * youth, 3, 14).round()
    mileage = np.clip(12 * np.exp(noise(0.5)), 1, 80).round()
    postcode = rng.choice(POSTCODES, POLICIES, p=rng.dirichlet(np.full(POSTCODES, 2.0)))
    exposure = np.minimum(rng.integers(3, 37, POLICIES), 12) / 12

    known = 0.5 * youth + 0.008 * (bonus_malus - 60) + 0.05 * (power - 7)
    unknown = rng.normal(0, 0.25, POSTCODES)[postcode] + 0.4 * np.log(mileage / 12) - 0.25 * care
    whole = {
        "year": rng.integers(2023, 2026, POLICIES),
        "driver_age": age,
        "bonus_malus": bonus_malus,
        "power": power,
        "mileage": mileage,
        "credit_score": 10 * (65 + 5 * (care + noise(0.8))).round(),
        "usage_score": (10 + 5 * (np.log(mileage / 12) + noise(0.25))).round(),
        "vehicle_score": (2 * power + noise(1.5)).round(),
        "claims": rng.poisson(exposure * 0.11 * np.exp(known + unknown + 0.9 * youth)),
    }
    return pd.DataFrame(
        {
            "postcode": pd.Categorical.from_codes(postcode, [f"P{code:03}" for code in range(POSTCODES)]),
            "exposure": exposure,
            "tariff": (0.13 * np.exp(known)).round(3),
        }
        | {name: values.astype(np.int32) for name, values in whole.items()}
    )


if __name__ == "__main__":
    book().to_parquet(Path(__file__).with_name("book.parquet"), compression="zstd", index=False)
