"""Write stays.parquet: simulated hospital stays, in which no patient and no hospital is real.

Some hospitals are sent the graver diagnoses and the frailer patients. Beside that, each has a small effect
of its own on readmission, whose standard deviation in log odds is `HOSPITAL_SPREAD`.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

STAYS, HOSPITALS, DIAGNOSES = 40_000, 80, 300
HOSPITAL_SPREAD = 0.15
# What each chronic illness adds to the log odds of readmission.
ILLNESSES = {"heart": 0.5, "kidney": 0.45, "lung": 0.35, "diabetes": 0.2, "cancer": 0.4, "dementia": 0.15}


def stays(seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    hospital = rng.choice(HOSPITALS, STAYS, p=rng.dirichlet(np.full(HOSPITALS, 3.0)))
    referral, own_effect = rng.normal(0, 1, HOSPITALS), rng.normal(0, HOSPITAL_SPREAD, HOSPITALS)
    gravity, commonness = rng.normal(0, 0.5, DIAGNOSES), rng.normal(0, 1, DIAGNOSES)

    diagnosis = np.empty(STAYS, int)
    for code, mix in enumerate(softmax(commonness + 0.7 * np.outer(referral, gravity), axis=1)):
        diagnosis[hospital == code] = rng.choice(DIAGNOSES, np.sum(hospital == code), p=mix)
    age = np.clip(rng.normal(68, 14, STAYS), 18, 100).round()
    frailty = (age - 68) / 25 + 0.3 * referral[hospital] + rng.normal(0, 0.7, STAYS)
    ill = {name: rng.random(STAYS) < expit(frailty - 1.8) for name in ILLNESSES}
    emergency = rng.random(STAYS) < expit(0.3 + 0.3 * referral[hospital] + gravity[diagnosis])

    risk = -2.7 + 0.012 * (age - 68) + 0.45 * emergency + gravity[diagnosis] + own_effect[hospital]
    risk += sum(effect * ill[name] for name, effect in ILLNESSES.items())
    return pd.DataFrame(
        {
            "hospital": pd.Categorical.from_codes(hospital, [f"H{code:02}" for code in range(HOSPITALS)]),
            "diagnosis": pd.Categorical.from_codes(diagnosis, [f"D{code:03}" for code in range(DIAGNOSES)]),
            "age": age.astype(np.int32),
            "emergency": emergency,
            **{f"has_{name}": flags for name, flags in ill.items()},
            "readmitted": rng.random(STAYS) < expit(risk),
        }
    )


if __name__ == "__main__":
    stays().to_parquet(Path(__file__).with_name("stays.parquet"), compression="zstd", index=False)
