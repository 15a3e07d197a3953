"""Credibility terms: how often their intervals cover, and what they cost beside a plain factor.

python -m benchmarks.credibility coverage [SETTING...] [--samples N]
python -m benchmarks.credibility cost [--bemtpl97 FILE]

A player whose name starts with idle has no effect. Every sample draws new levels, and the true values come
from one sample of many large levels. What a term recovers of a real column of the levels depends on their
sizes, so there the true values come from very many levels of the same sizes.
"""

import argparse
import time
import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special, stats

import shapdist

EFFECTS = {"normal": stats.norm(), "skewed": stats.gamma(2), "two kinds": stats.bernoulli(0.2)}


@dataclass(frozen=True)
class Setting:
    """So many ``levels`` of about ``size`` rows, whose log sizes and effects have those spreads.

    ``described`` is the effect of a column that is constant within the levels.
    """

    family: str
    levels: int
    size: float
    spread: float
    unevenness: float = 0.0
    effects: str = "normal"
    described: float = 0.0
    term: str = "credibility(level)"
    keys: dict = field(default_factory=dict)

    def draw(self, rng, huge=False):
        count, law = (20_000 if self.described else 300) if huge else self.levels, EFFECTS[self.effects]
        sizes = self.size * rng.lognormal(-(self.unevenness**2) / 2, self.unevenness, count)
        sizes = 1500 if huge and not self.described else np.maximum(sizes.round(), 1).astype(int)
        codes = np.repeat(np.arange(count), sizes)
        effects = law.ppf((rng.permutation(count) + 0.5) / count if huge else rng.random(count))
        rows = len(codes)
        frame = pd.DataFrame({"level": codes, "strong": rng.normal(size=rows)})
        frame["idle_code"] = (50 * rng.beta(1, 3, rows)).astype(int)
        frame["idle_of_level"], frame["of_level"] = rng.normal(size=(2, count))[:, codes]
        eta = 0.6 * frame.strong + self.described * frame.of_level - 1
        eta += self.spread * ((effects - law.mean()) / law.std())[codes]
        return frame.assign(**self._response(rng, eta.to_numpy()))

    def _response(self, rng, eta):
        if self.family == "binomial":
            return {"y": rng.random(len(eta)) < special.expit(eta)}
        if self.family == "poisson":
            return {"y": rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, len(eta)))}
        if self.family == "gamma":
            return {"y": np.exp(eta + rng.normal(size=len(eta)))}
        if self.family == "cox":
            death, lost = rng.exponential(np.exp(-eta)), rng.exponential(3, len(eta))
            return {"y": np.minimum(death, lost), "died": death < lost}
        return {"y": eta + rng.standard_t(6, len(eta))}

    def analyze(self, frame, players, **keys):
        players = {"strong": "strong"} | players | ({"of_level": "of_level"} if self.described else {})
        keys = {"response": "y", "family": self.family, "predictors": players} | self.keys | keys
        return shapdist.analyze(frame, **keys).importance

    def truth(self):
        frame = self.draw(np.random.default_rng(0), huge=True)
        found = self.analyze(frame, {"level": "credibility(level)"}, bootstrap=bool(self.described))
        return found.corrected if self.described else found.shapley


SETTINGS = {
    "skewed_sizes": Setting("poisson", 300, 25, 0.3, unevenness=1.3),
    "skewed_effects": Setting("gaussian", 100, 12, 0.5, unevenness=0.6, effects="skewed"),
    "short_binary": Setting("binomial", 600, 4, 0.8),
    "few_levels": Setting("gaussian", 12, 100, 0.5, unevenness=0.5),
    "costs": Setting("gamma", 150, 20, 0.3, unevenness=0.8, effects="two kinds"),
    "wrong_variance": Setting("gaussian", 200, 10, 0.3, term="credibility(level, variance=0.5)"),
    "described": Setting("gaussian", 100, 10, 0.3, unevenness=0.5, described=0.3),
    "clustered": Setting("binomial", 80, 50, 0.5, unevenness=0.5, keys={"cluster": "level"}),
    "cox": Setting("cox", 60, 25, 0.4, unevenness=0.5, keys={"event": "died"}),
}


def coverage(name, samples):
    setting = SETTINGS[name]
    truth = setting.truth()
    draws = (setting.draw(np.random.default_rng([1, seed])) for seed in range(samples))
    players = {"level": setting.term, "idle_code": "credibility(idle_code)", "idle_of_level": "idle_of_level"}
    found = pd.concat(setting.analyze(frame, players, seed=seed) for seed, frame in enumerate(draws))
    figures = []
    for player, rows in found.groupby(level=0):
        true = truth.get(player, 0.0)
        covers, alarms = ((rows.lower <= true) & (true <= rows.upper)).mean(), rows.above_noise.mean()
        figures.append(f"{player} covers {covers:.2f}, above noise {alarms:.2f}")
        if player.startswith("idle"):
            figures[-1] += f", and as last {(rows.last_p <= 0.05).mean():.2f}"
        if player == "level":
            width = (rows.upper - rows.lower).median() / (3.92 * rows.corrected.std())
            figures[-1] += (
                f", mean {rows.corrected.mean():.4f} for {true:.4f}, {width:.2f} times as wide as needed"
            )
    print(f"{name}: {'; '.join(figures)}", flush=True)


def _seconds(frame, repeats, **keys):
    def once():
        start = time.process_time()
        shapdist.analyze(frame, **keys)
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def book(rows=200_000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"x{index}": rng.normal(size=rows) for index in range(6)})
    eta = -2 + frame.to_numpy() @ np.linspace(0, 0.3, 6)
    for name, levels in {"region": 600, "postcode": 5000, "model": 2000}.items():
        frame[name] = (levels * rng.beta(1, 2, rows)).astype(int)
        eta += rng.normal(0, 0.2, levels)[frame[name]]
    return frame.assign(claims=rng.poisson(np.exp(eta)), cost=rng.gamma(2, np.exp(eta)))


def cost(bemtpl97):
    frame, numbers = book(), [f"x{index}" for index in range(6)]
    counts = {"response": "claims", "family": "poisson"}
    jobs = {
        "600 levels": (frame, numbers, ["region"], counts),
        "600 levels, no intervals": (frame, numbers, ["region"], counts | {"bootstrap": False}),
        "600 levels, held out": (frame, numbers, ["region"], counts | {"measure": "heldout_kl"}),
        "600 levels, gamma": (frame, numbers, ["region"], {"response": "cost", "family": "gamma"}),
        "5,000 and 2,000 levels": (frame, numbers[3:], ["postcode", "model"], counts),
    }
    if bemtpl97:
        others = ["bm", "ageph", "power", "agec", "coverage", "fuel", "sex"]
        keys = {"response": "nclaims", "family": "poisson", "exposure": "expo"}
        jobs["bemtpl97"] = (pd.read_parquet(bemtpl97), others, ["postcode"], keys)
    for index, (name, (rows, others, factors, keys)) in enumerate(jobs.items()):
        plain, shrunk = (
            _seconds(rows, 1 + (index < 2), predictors=[*others, *map(form.format, factors)], **keys)
            for form in ("C({})", "credibility({})")
        )
        print(
            f"{name}: plain {plain:.2f} s, credibility {shrunk:.2f} s, ratio {shrunk / plain:.2f}", flush=True
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", choices=["coverage", "cost"])
    parser.add_argument("settings", nargs="*", help=", ".join(SETTINGS))
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--bemtpl97")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.table == "cost":
        cost(arguments.bemtpl97)
    else:
        for name in arguments.settings or SETTINGS:
            coverage(name, arguments.samples)


if __name__ == "__main__":
    main()
