"""How often a monthly run on a rolling year raises an alarm: on a steady book, and when a feed dies.

python -m benchmarks.monitoring [BOOKS] [--only NAME ...]

Each book is run 13 times, and every run but the first is compared with the one before and with its baseline,
as a scheduled run is. An alarm counts whichever player or comparison raises it. In three of those months the
run is made again with a score that has died in that month alone.
"""

import argparse
import datetime as dt
import tempfile
import time
import zlib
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


def book(rng, rows, months, slope=0.5, level=-1.7, hospitals=25, spread=0.0, renewing=False, local=0.0):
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
    # Postcodes are of very unequal sizes, and their effects have the spread ``local``.
    postcode = (150 * rng.random(count) ** 2).astype(int)
    eta += local * rng.normal(size=150)[postcode]
    survived, censored = rng.exponential(np.exp(-eta)), rng.exponential(0.5, count)
    claims = rng.poisson(years * np.exp(eta + level))
    others = {f"x{index}": 0.4 * age + rng.normal(size=count) for index in range(20)}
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
            "postcode": pd.Categorical(postcode),
            "trade": pd.Categorical(rng.zipf(2.2, count).clip(max=30)),
            "sex": 0.4 * score + 0.3 * age + rng.normal(size=count) > 0,
            "weight": rng.lognormal(0, 0.8, count),
            "branch": pd.Categorical(rng.integers(6, size=count)),
            "gappy": np.where(own[4] + own[3] > 1.2, np.nan, rng.normal(size=count) + age),
            "years": years,
            "claims": claims,
            "cost": np.exp(eta + rng.normal(0, 1.1, count)),
            "amount": claims * rng.lognormal(0, 0.8, count),
            "time": np.minimum(survived, censored),
            "died": survived < censored,
        }
        | others
    )


@dataclass(frozen=True)
class Design:
    """A kind of book. Its window holds the runs' ``window`` latest months, or all where that is None."""

    rows: int
    keys: dict = field(default_factory=lambda: CLAIMS)
    options: dict = field(default_factory=dict)
    window: int | None = WINDOW
    deaths: tuple = ("noise",)


LOGS = {"response": "log(cost)", "family": "gaussian"}
HELD_OUT = {"measure": "heldout_kl", "holdout": {"folds": 3}}
SHRUNK = {"predictors": {"score": "score", "age": "age", "postcode": "credibility(postcode)"}}
DESIGNS = {
    "claims": Design(5000, deaths=tuple(DEATHS)),
    "a fifth as many": Design(1000, deaths=("noise", "its mean", "missing, dropped")),
    "300 rows": Design(25, LOGS),
    "rare claims, a growing window": Design(400, options={"level": -3.2}, window=None),
    "a window of 100 periods": Design(100, window=100),
    "heavy-tailed costs": Design(500, {"response": "cost", "family": "gamma"}),
    "150 idle postcodes": Design(500, CLAIMS | {"predictors": ["score", "age", "postcode"]}),
    "rare levels": Design(500, CLAIMS | {"predictors": ["score", "age", "trade"]}),
    "credibility": Design(500, CLAIMS | SHRUNK, options={"local": 0.3}),
    "idle credibility": Design(500, CLAIMS | SHRUNK),
    "25 unequal clusters": Design(500, CLAIMS | {"cluster": "hospital"}, options={"spread": 0.4}),
    "sampling weights": Design(500, LOGS | {"sampling_weights": "weight"}),
    "25 players, sampled": Design(500, LOGS | {"predictors": [*PLAYERS, "x*"], "method": "sampled"}),
    "renewing policies": Design(
        600, CLAIMS | {"cluster": "policy", "predictors": [*PLAYERS, "gappy"]}, options={"renewing": True}
    ),
    "segments and groups": Design(500, CLAIMS | {"by": "branch", "groups": {"person": ["age", "flag"]}}),
    "held out": Design(500, CLAIMS | HELD_OUT),
    "held out, 150 postcodes": Design(500, LOGS | HELD_OUT | {"predictors": ["score", "age", "postcode"]}),
    "a lake": Design(500, CLAIMS | {"route": "partitioned"}),
    "an adjusted gap": Design(500, LOGS | {"gap": {"between": "sex"}}),
    "a predicted gap": Design(500, CLAIMS | {"gap": {"between": "sex", "kind": "predicted"}}),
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
        if "route" in keys:
            with tempfile.TemporaryDirectory() as lake:
                for part, some in rows.groupby(rows.month // 4):
                    some.to_parquet(f"{lake}/{part}.parquet", index=False)
                record = shapdist.analyze(lake, **keys).record
        else:
            record = shapdist.analyze(rows, **keys).record
        # Where no value is missing, `missing` changes nothing, so the runs before would have had it too.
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
            moves = changes.before.comparison.of_players | changes.before.comparison.of_gap
            squares = {f"z {name}": (move.change / move.se) ** 2 for name, move in moves.items() if move.se}
            note("steady", alarms=changes.alarm, tested=changes.is_conclusive, **squares)


def summary(outcomes):
    means = pd.DataFrame(outcomes).mean()
    spreads = np.sqrt(means.filter(like="z ")).rename(lambda name: name.removeprefix("z "))
    shown = [f"{key} {mean:.1%}" for key, mean in means.items() if not key.startswith("z ")]
    if len(spreads):
        shown.append(f"spread {spreads.min():.2f} to {spreads.max():.2f} ({spreads.idxmax()})")
    return ", ".join(shown)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("books", type=int, nargs="?", default=40)
    parser.add_argument("--only", nargs="+", choices=DESIGNS, default=list(DESIGNS), metavar="NAME")
    options = parser.parse_args()
    print("spread: each player's monthly changes over their standard errors, as a root mean square")
    for name in options.only:
        found, start = {}, time.process_time()
        # One book's alarms hang together by its baseline, so no two designs share a book.
        first = zlib.crc32(name.encode())
        for seed in range(first, first + options.books):
            simulate(DESIGNS[name], seed, found)
        for feed, outcomes in found.items():
            print(f"{name:30} {feed:20} {len(outcomes):4} runs: {summary(outcomes)}")
        print(f"{name:30} {time.process_time() - start:.1f} s of CPU", flush=True)


if __name__ == "__main__":
    main()
