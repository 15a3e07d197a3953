"""Coverage and false alarms of Cox models on awkward data: python -m benchmarks.cox_coverage [SETTING...]

The truth is the analysis of one huge sample. Each line gives, for each player and for the total, the share of
samples whose interval holds the truth; and for idle players, the share that are called more than noise.
"""

import argparse
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

import shapdist

PLAYERS = ["strong", "weak", "idle", "idle_factor"]
Draw = Callable[[np.random.Generator, int], pd.DataFrame]


def patients(rng: np.random.Generator, rows: int, size: int = 1, effect: float = 1.0) -> pd.DataFrame:
    """The idle players are constant within each unit of ``size`` rows."""
    unit = np.arange(rows) // size
    strong = rng.normal(size=rows)
    weak = 0.4 * strong + rng.normal(size=rows)
    frame = pd.DataFrame({"strong": strong, "weak": weak, "unit": unit, "idle": rng.normal(size=rows)[unit]})
    frame["idle_factor"] = pd.Categorical(rng.integers(6, size=rows)[unit])
    return frame.assign(eta=effect * (0.6 * strong + 0.2 * weak))


def followed(rng: np.random.Generator, frame: pd.DataFrame, censoring: float = 2.0) -> pd.DataFrame:
    death, lost = rng.exponential(np.exp(-frame.eta)), rng.exponential(censoring, len(frame))
    return frame.assign(time=np.minimum(death, lost), died=death < lost)


def spells(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    """Five spells a person, with predictors that change, events that recur and a frailty."""
    frame = patients(rng, rows, 5)
    frame = followed(rng, frame.assign(eta=frame.eta + 0.7 * rng.normal(size=rows)[frame.unit]))
    stop = frame.time.clip(upper=1).groupby(frame.unit).cumsum()
    start = stop.groupby(frame.unit).shift(fill_value=0)
    return frame.assign(start=start, time=stop, died=frame.died & (frame.time < 1))


def late_entry(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    frame = followed(rng, patients(rng, 2 * rows)).assign(start=rng.exponential(0.5, 2 * rows))
    return frame[frame.start < frame.time]


def pairs(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    frame = patients(rng, rows).assign(unit=np.arange(rows) // 2)
    return followed(rng, frame.assign(eta=frame.eta + rng.normal(size=rows)[frame.unit]))


def three_visits(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    frame = followed(rng, patients(rng, rows))
    return frame.assign(time=np.digitize(frame.time, [0.3, 1]))


def case_cohort(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    """All who have the event, and a tenth of the others."""
    frame = followed(rng, patients(rng, 5 * rows), 0.08)
    frame = frame.assign(w=np.where(frame.died, 1.0, 10.0))
    return frame[rng.random(len(frame)) < 1 / frame.w]


def counted(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    frame = three_visits(rng, rows)
    frame[PLAYERS[:3]] = np.sign(frame[PLAYERS[:3]])
    return frame.groupby([*PLAYERS, "time", "died"], observed=True).size().reset_index(name="people")


def survey(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    """Strata of two units of 40 rows, where both strata and units differ in their hazard."""
    frame = patients(rng, rows, 40)
    stratum = frame.unit // 2
    shared = 0.3 * rng.normal(size=rows)[frame.unit] + 0.4 * (stratum % 3)
    return followed(rng, frame.assign(stratum=stratum, w=rng.lognormal(0, 0.6, rows), eta=frame.eta + shared))


SETTINGS: dict[str, tuple[Draw, int, dict[str, str]]] = {
    "small": (lambda rng, rows: followed(rng, patients(rng, rows)), 80, {}),
    "rare": (lambda rng, rows: followed(rng, patients(rng, rows), 0.015), 2000, {}),
    "strong": (lambda rng, rows: followed(rng, patients(rng, rows, effect=3)), 500, {}),
    "three_visits": (three_visits, 500, {}),
    "three_visits_breslow": (three_visits, 500, {"ties": "breslow"}),
    "counted": (counted, 2000, {"frequency": "people"}),
    "late_entry": (late_entry, 500, {"entry": "start"}),
    "spells": (spells, 750, {"entry": "start", "cluster": "unit"}),
    "pairs": (pairs, 600, {"strata": "unit"}),
    "case_cohort": (case_cohort, 600, {"sampling_weights": "w"}),
    "survey": (survey, 2400, {"sampling_weights": "w", "sampling_strata": "stratum", "cluster": "unit"}),
}


def simulate(name: str, samples: int) -> None:
    draw, rows, keys = SETTINGS[name]
    keys = keys | {"response": "time", "event": "died", "family": "cox"}
    huge = draw(np.random.default_rng(0), 400_000)
    limit = shapdist.analyze(huge, **keys, predictors=PLAYERS[:2], bootstrap=False)
    truth = np.array([*limit.importance.shapley[PLAYERS[:2]], 0, 0, limit.total])
    covers, alarms = [], []
    for seed in range(samples):
        frame = draw(np.random.default_rng([1, seed]), rows)
        result = shapdist.analyze(frame, **keys, predictors=PLAYERS, seed=seed, bootstrap=400)
        if total := result.record.bootstrap.total:
            found = [*(result.record.importance[player] for player in PLAYERS), total]
            covers.append([row.lower <= true <= row.upper for row, true in zip(found, truth, strict=True)])
            alarms.append([row.above_noise for row in found[2:4]])
    shown = zip([*PLAYERS, "total"], np.mean(covers, axis=0), strict=True)
    print(
        f"{name:20} intervals {len(covers) / samples:.2f}  covers",
        *(f"{player} {share:.2f}" for player, share in shown),
        " alarms {:.2f} {:.2f}".format(*np.mean(alarms, axis=0)),
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("settings", nargs="*", help=", ".join(SETTINGS))
    parser.add_argument("--samples", type=int, default=300)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for setting in arguments.settings or SETTINGS:
        simulate(setting, arguments.samples)
