"""Write motor.parquet: a simulated motor portfolio, in which no policy is real.

Today's tariff knows the classic rating factors, though not their exact effects, and nothing of the three
columns from a telematics box. `fuel` has no effect of its own, but tells of mileage.
"""

from pathlib import Path

import numpy as np
import pandas as pd

POLICIES = 20_000
REGIONS = ["Capital", "Coast", "East", "Highlands", "Islands", "North", "South", "West"]


def portfolio(seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)

    def noise(spread: float = 1.0) -> np.ndarray:
        return rng.normal(0, spread, POLICIES)

    age = np.minimum(18 + rng.gamma(3.5, 8, POLICIES), 88).round()
    youth, care = np.exp((18 - age) / 9), noise()
    region = rng.choice(len(REGIONS), POLICIES, p=[0.24, 0.14, 0.12, 0.05, 0.03, 0.15, 0.16, 0.11])
    urban = np.array([1.2, 0.1, -0.2, -1.3, -1.0, -0.3, 0.2, -0.1])[region] + noise(0.8)
    bonus_malus = np.clip(55 + 60 * youth - 8 * care + noise(8), 50, 180).round()
    power = np.clip(7 + 1.8 * noise() - 2 * youth, 3, 14).round()
    vehicle_age = np.minimum(rng.gamma(2, 3.5, POLICIES), 25).round()
    mileage = np.clip(12 * np.exp(noise(0.5) + 0.05 * (power - 7) - 0.1 * urban), 1, 80).round()
    night = np.clip(8 * np.exp(noise(0.6) + youth), 0, 70).round()
    braking = np.clip(3 * np.exp(noise(0.35) - 0.35 * care + 0.15 * urban), 0, 30).round()
    exposure = np.minimum(rng.integers(1, 25, POLICIES), 12) / 12

    known_frequency = 0.7 * youth + 0.15 * urban + 0.008 * (bonus_malus - 60) - 0.01 * vehicle_age
    known_severity = 0.08 * (power - 7) - 0.035 * vehicle_age + 0.4 * youth
    driving = 0.55 * np.log(mileage / 12) - 0.25 * care + 0.008 * night
    claims = rng.poisson(exposure * 0.13 * np.exp(known_frequency + driving))
    amount = rng.gamma(1.3 * claims, 2000 / 1.3 * np.exp(known_severity + 0.012 * night))
    tariff = 400 * np.exp(0.95 * (known_frequency + known_severity))

    whole = {
        "driver_age": age,
        "bonus_malus": bonus_malus,
        "power": power,
        "vehicle_age": vehicle_age,
        "density": np.ceil(30 * np.exp(np.round(1.2 * urban, 1))) * 10,
        "mileage": mileage,
        "night_share": night,
        "hard_braking": braking,
        "tariff": tariff.round(),
        "claims": claims,
        "amount": np.ceil(amount),
    }
    return pd.DataFrame(
        {
            "region": pd.Categorical.from_codes(region, REGIONS),
            "fuel": pd.Categorical.from_codes(
                1 * (np.log(mileage / 12) + noise(0.6) < 0), ["diesel", "petrol"]
            ),
            "exposure": exposure,
        }
        | {name: values.astype(np.int32) for name, values in whole.items()}
    )


if __name__ == "__main__":
    portfolio().to_parquet(Path(__file__).with_name("motor.parquet"), compression="zstd", index=False)
