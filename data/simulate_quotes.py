"""Write lake/quotes under the current folder: a Delta table of simulated quotes, with a version for each day.

A customer is likelier to buy where the premium is low against the market's price, which a vendor supplies.
On the last day, the vendor's prices for the comparison site belong to other quotes of that site.
"""

import datetime as dt

import numpy as np
import pandas as pd
from deltalake import write_deltalake

FIRST_DAY, DAYS, QUOTES_A_DAY = dt.date(2030, 3, 1), 10, 4_000
CHANNELS = ["broker", "comparison site", "direct"]


def quotes(days_since: int, *, is_broken: bool) -> pd.DataFrame:
    rng = np.random.default_rng(days_since)

    def noise(spread: float) -> np.ndarray:
        return rng.normal(0, spread, QUOTES_A_DAY)

    channel = rng.choice(len(CHANNELS), QUOTES_A_DAY, p=[0.25, 0.45, 0.3])
    age = np.minimum(18 + rng.gamma(3.5, 8, QUOTES_A_DAY), 88).round()
    notice = rng.integers(0, 31, QUOTES_A_DAY)
    market_price = 450 * np.exp(0.8 * np.exp((18 - age) / 9) + noise(0.12))
    dearness = noise(0.15)
    premium = market_price * np.exp(dearness)
    keenness = np.array([-0.6, -1.5, -0.9])[channel] - 0.035 * (notice - 15) + 0.01 * (age - 45)
    bought = rng.random(QUOTES_A_DAY) < 1 / (1 + np.exp(5 * dearness - keenness))

    if is_broken:
        is_mixed_up = channel == CHANNELS.index("comparison site")
        market_price[is_mixed_up] = rng.permutation(market_price[is_mixed_up])
    return pd.DataFrame(
        {
            "quote": days_since * QUOTES_A_DAY + np.arange(QUOTES_A_DAY),
            "day": FIRST_DAY + dt.timedelta(days_since),
            "channel": np.array(CHANNELS)[channel],
            "driver_age": age,
            "notice_days": notice,
            "premium": premium.round(),
            "market_price": market_price.round(),
            "bought": bought,
        }
    )


if __name__ == "__main__":
    for day in range(DAYS):
        rows = quotes(day, is_broken=day == DAYS - 1)
        write_deltalake("lake/quotes", rows, partition_by="day", mode="append" if day else "overwrite")
