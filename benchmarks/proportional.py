"""False alarms and power of the test of proportional hazards: python -m benchmarks.proportional [SETTING...]

For each player, and for all columns, a line gives the share of all samples in which the test rejects, and in
brackets the share in which it is withheld. The hazards are proportional, but for "strong" in `fading_…`.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd

import shapdist
from benchmarks.cox_coverage import PLAYERS, SETTINGS, case_cohort, followed, patients


def visits(rng: np.random.Generator, rows: int, count: int, effect: float = 1.0) -> pd.DataFrame:
    """An event is seen at the next of so many visits, and people are lost only at a visit."""
    frame = patients(rng, rows, effect=effect)
    death = np.ceil(rng.exponential(np.exp(-frame.eta)) * count / 1.5)
    lost = np.ceil(rng.exponential(count, rows)).clip(max=count)
    return frame.assign(time=np.minimum(death, lost), died=death <= lost)


def rounded(rng: np.random.Generator, rows: int, step: float) -> pd.DataFrame:
    frame = followed(rng, patients(rng, rows))
    return frame.assign(time=np.ceil(frame.time / step))


def fading(rng: np.random.Generator, rows: int, change: float = 0.5, censoring: float = 2.0) -> pd.DataFrame:
    """From the time of the ``change`` on, "strong" has a quarter of its effect."""
    frame = patients(rng, rows)
    death, lost = rng.exponential(np.exp(-frame.eta)), rng.exponential(censoring, rows)
    death = np.where(death < change, death, change + rng.exponential(np.exp(0.45 * frame.strong - frame.eta)))
    return frame.assign(time=np.minimum(death, lost), died=death < lost)


def subcohort(rng: np.random.Generator, frame: pd.DataFrame, weight: float) -> pd.DataFrame:
    frame = frame.assign(w=np.where(frame.died, 1.0, weight))
    return frame[rng.random(len(frame)) < 1 / frame.w]


WEIGHTS, BRESLOW = {"sampling_weights": "w"}, {"ties": "breslow"}
EVERY = SETTINGS | {
    "one_in_25": (
        lambda rng, rows: subcohort(rng, followed(rng, patients(rng, rows), 0.04), 25),
        6000,
        WEIGHTS,
    ),
    "case_cohort_strata": (case_cohort, 600, WEIGHTS | {"sampling_strata": "died"}),
    "four_visits": (partial(visits, count=4), 2000, {}),
    "four_visits_strong": (partial(visits, count=4, effect=3), 2000, {}),
    "four_visits_breslow": (partial(visits, count=4), 2000, BRESLOW),
    "twelve_visits_breslow": (partial(visits, count=12, effect=2), 4000, BRESLOW),
    "rounded": (partial(rounded, step=0.25), 4000, {}),
    "fading_times": (fading, 500, {}),
    "fading_rounded": (lambda rng, rows: fading(rng, rows).eval("time = ceil(4 * time)"), 1000, {}),
    "fading_case_cohort": (
        lambda rng, rows: subcohort(rng, fading(rng, rows, 0.06, 0.08), 10),
        3000,
        WEIGHTS,
    ),
}


def p_values(name: str, samples: int) -> pd.DataFrame:
    """A row for each sample. A test that is withheld has no p-value."""
    draw, rows, keys = EVERY[name]
    keys = keys | {"response": "time", "event": "died", "family": "cox", "predictors": PLAYERS}
    found = []
    for seed in range(samples):
        frame = draw(np.random.default_rng([2, seed]), rows)
        tests = shapdist.analyze(
            frame, **keys, inference=True, bootstrap=False
        ).record.diagnostics.proportional_hazards
        found.append([*(tests.players[player].p for player in PLAYERS), tests.overall.p])
    return pd.DataFrame(found, columns=[*PLAYERS, "all"], dtype=float)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("settings", nargs="*", help=", ".join(EVERY))
    parser.add_argument("--samples", type=int, default=300)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for setting in arguments.settings or EVERY:
        tests = p_values(setting, arguments.samples).items()
        shown = (f" {name} {(p < 0.05).mean():.2f} ({p.isna().mean():.2f})" for name, p in tests)
        print(f"{setting:22}", *shown, flush=True)
