"""How often a monthly run on a rolling year raises an alarm: on a steady book, and when a feed dies.

python -m benchmarks.monitoring [BOOKS] [--only NAME ...]

Each book is run 13 times, and every run but the first is compared with the one before and with its baseline,
as a scheduled run is. An alarm counts whichever player or comparison raises it. In three of those months the
run is made again with a score that has died in that month alone.
"""

import argparse
import datetime as dt
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

import shapdist
from shapdist.config.running import Monitor
from shapdist.monitoring.changes import changes_since

WINDOW, RUNS, DYING = 12, 13, (2, 7, 12)
CLAIMS = {"response": "claims", "family": "poisson", "exposure": "years"}
PLAYERS = ["score", "age", "area", "flag", "idle"]
# What the score's column holds once its feed has died, and the keys under which it is read.
DEATHS = {
    "noise": (lambda rng, count: rng.normal(600, 50, count), {}),
    "its mean": (lambda rng, count: 600.0, {}),
    "zero": (lambda rng, count: 0.0, {}),
    "missing, dropped": (lambda rng, count: np.nan, {}),
    "missing, a category": (lambda rng, count: np.nan, {"missing": "category"}),
}


def book(rng, rows, months, slope=0.5, level=-1.7, hospitals=25, spread=0.0, renewing=False):
    """Overdispersed claims, with a score that is correlated with age. ``rows`` are a month's."""
    count = rows * months
    month, hospital = np.arange(count) // rows, (hospitals * rng.random(count) ** 1.5).astype(int)
    # A renewing policy has a row in each of twelve months, with the same predictors and frailty.
    policy = np.arange(count)
    if renewing:
        policy = policy % rows + rows * ((month + policy % rows) // 12)
    own = rng.normal(size=(5, policy.max() + 1))[:, policy]
    age, area = own[0], rng.integers(8, size=policy.max() + 1)[policy]
    score = 0.3 * age + 0.95 * own[1] + spread * rng.normal(size=hospitals)[hospital]
    flag, years = own[2] > 1.6, rng.uniform(0.1, 1, count)
    eta = slope * score + 0.2 * age + 0.1 * (area % 3) + 0.3 * flag + 0.4 * own[3]
    # Hospitals differ in their level, and from month to month in the score's effect.
    eta += spread * rng.normal(size=hospitals)[hospital]
    eta += spread * 0.3 * score * rng.normal(size=(months, hospitals))[month, hospital]
    time, censored = rng.exponential(np.exp(-eta)), rng.exponential(0.5, count)
    claims = rng.poisson(years * np.exp(eta + level))
    return pd.DataFrame(
        {
            "policy": policy,
            "month": month,
            "hospital": hospital,
            "score": 600 + 50 * score,
            "age": age,
            "area": pd.Categorical(area),
            "flag": flag,
            "idle": own[4],
            "postcode": pd.Categorical((150 * rng.random(count) ** 2).astype(int)),
            "branch": pd.Categorical(rng.integers(6, size=count)),
            "gappy": np.where(own[4] + own[3] > 1.2, np.nan, rng.normal(size=count) + age),
            "years": years,
            "claims": claims,
            "cost": np.exp(eta + rng.normal(0, 1.1, count)),
            "amount": claims * rng.lognormal(0, 0.8, count),
            "time": np.minimum(time, censored),
            "died": time < censored,
        }
    )


@dataclass(frozen=True)
class Design:
    """A kind of book. Its window holds the runs' ``window`` latest months, or all where that is None."""

    rows: int
    keys: dict = field(default_factory=lambda: CLAIMS)
    options: dict = field(default_factory=dict)
    window: int | None = WINDOW
    deaths: tuple = ()


DESIGNS = {
    "claims": Design(5000, deaths=tuple(DEATHS)),
    "a fifth as many": Design(1000, deaths=("noise", "its mean", "missing, dropped")),
    "300 rows": Design(25, {"response": "log(cost)", "family": "gaussian"}),
    "rare claims, a growing window": Design(400, options={"level": -3.2}, window=None),
    "a window of 100 periods": Design(100, window=100),
    "heavy-tailed costs": Design(500, {"response": "cost", "family": "gamma"}),
    "150 idle postcodes": Design(500, CLAIMS | {"predictors": ["score", "age", "postcode"]}),
    "25 unequal clusters": Design(500, CLAIMS | {"cluster": "hospital"}, options={"spread": 0.4}),
    "renewing policies": Design(
        600, CLAIMS | {"cluster": "policy", "predictors": [*PLAYERS, "gappy"]}, options={"renewing": True}
    ),
    "segments and groups": Design(500, CLAIMS | {"by": "branch", "groups": {"person": ["age", "flag"]}}),
    "held out": Design(500, CLAIMS | {"measure": "heldout_kl", "holdout": {"folds": 3}}),
    "imputed": Design(300, CLAIMS | {"predictors": ["score", "age", "gappy"], "missing": "impute"}),
    "hurdle": Design(500, {"response": "amount", "family": "hurdle_gamma", "exposure": "years"}),
    "Cox": Design(300, {"response": "time", "family": "cox", "event": "died"}),
}


class Run(NamedTuple):
    day: dt.date
    record: object


def without_id(run):
    """The run, as it would be compared had its config no id."""
    return Run(run.day, run.record.model_copy(update={"id": None, "pairing": None, "feeds": None}))


def changes_of(runs):
    return changes_since(runs[:-1], *runs[-1], Monitor())


def simulate(design, seed, found):
    """Add the outcomes of one book to those that are ``found``."""
    rng, first = np.random.default_rng(seed), design.window or WINDOW
    frame = book(rng, design.rows, first + RUNS - 1, **design.options)

    def run(index, rows, **more):
        keys = {"predictors": PLAYERS, "id": "policy", "seed": seed} | design.keys | more
        # Where no value is missing, `missing` changes nothing, so the runs before would have had it too.
        record = shapdist.analyze(rows, **keys).record
        record = record.model_copy(update=dict.fromkeys(more))
        return Run(dt.date(2030 + index // 12, 1 + index % 12, 1), record)

    def note(name, **outcomes):
        found.setdefault(name, []).append(outcomes)

    runs = []
    for index in range(RUNS):
        # The rows come in another order each month.
        rows = frame[frame.month.between(index if design.window else 0, first + index - 1)]
        rows = rows.sample(frac=1, random_state=rng)
        for name in design.deaths if index in DYING else ():
            values, keys = DEATHS[name]
            dead, is_new = rows.copy(), rows.month == first + index - 1
            dead.loc[is_new, "score"] = values(rng, is_new.sum())
            both = [*runs, run(index, dead, **keys)]
            changes = changes_of(both)
            note(
                name,
                alarms="score" in changes.flagged,
                by_value=any("score" in since.comparison.moved for since in changes.each),
                without_id=changes_of(list(map(without_id, both))).alarm,
            )
        runs.append(run(index, rows))
        if changes := changes_of(runs):
            move = changes.before.comparison.of_players["score"]
            squared = (move.change / move.se) ** 2 if move.se else np.nan
            note("steady", alarms=changes.alarm, tested=bool(move.se), spread=squared)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("books", type=int, nargs="?", default=40)
    parser.add_argument("--only", nargs="+", choices=DESIGNS, default=list(DESIGNS), metavar="NAME")
    options = parser.parse_args()
    print("spread: the score's monthly changes over their standard errors, as a root mean square")
    for name in options.only:
        found = {}
        for seed in range(options.books):
            simulate(DESIGNS[name], seed, found)
        for feed, outcomes in found.items():
            means = pd.DataFrame(outcomes).mean()
            shown = (
                f"{key} {np.sqrt(mean):.2f}" if key == "spread" else f"{key} {mean:.1%}"
                for key, mean in means.items()
            )
            print(f"{name:30} {feed:20} {len(outcomes):4} runs: {', '.join(shown)}", flush=True)


if __name__ == "__main__":
    main()
