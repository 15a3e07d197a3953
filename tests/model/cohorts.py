"""Random Cox designs, and their partial likelihood written out from its definition, one event at a time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

import shapdist


@dataclass(frozen=True)
class Cohort:
    """A frame with the columns "time" and "died", and the keys of its analysis."""

    frame: pd.DataFrame
    keys: dict

    def run(self, **more):
        keys = {"response": "time", "event": "died", "family": "cox", "bootstrap": False}
        return shapdist.analyze(self.frame, **keys | self.keys | more)

    def take(self, rows):
        return Cohort(self.frame[rows], self.keys)

    def expanded(self):
        """With each row written out as often as its frequency says."""
        keys = dict(self.keys)
        counts = self.frame[keys.pop("frequency")] if "frequency" in keys else 1
        return Cohort(self.frame.loc[self.frame.index.repeat(counts)].reset_index(drop=True), keys)

    def column(self, key, default):
        return (
            self.frame[self.keys[key]].to_numpy() if key in self.keys else np.full(len(self.frame), default)
        )

    def design(self, players):
        """The columns of those players, of their interactions and of the controls."""

        def columns(name):
            return pd.get_dummies(self.frame[[name]]).to_numpy(float)

        blocks = [columns(name) for name in [*self.keys.get("controls", ()), *players]]
        for a, b in self.keys.get("interactions", ()):
            if a in players and b in players:
                blocks.append((columns(a)[:, :, None] * columns(b)[:, None]).reshape(len(self.frame), -1))
        return np.column_stack([np.empty((len(self.frame), 0)), *blocks])

    def denominators(self):
        """The events' weights by row, each denominator's weight, and the weight of each row in each."""
        time, died = self.frame.time.to_numpy(), self.frame.died.to_numpy(bool)
        entry, strata = self.column("entry", -np.inf), self.column("strata", 0)
        weights = self.column("sampling_weights", 1.0)
        weights, found = weights / weights.mean(), []
        for stratum, now in sorted(set(zip(strata[died], time[died], strict=True))):
            at_risk = (strata == stratum) & (entry < now) & (now <= time)
            tied = at_risk & died & (time == now)
            steps = tied.sum() if self.keys.get("ties") != "breslow" else 1
            found += [(weights @ tied / steps, weights * (at_risk - tied * k / steps)) for k in range(steps)]
        return weights * died, *map(np.array, zip(*found, strict=True))


class Likelihood:
    """Of a cohort without frequencies."""

    def __init__(self, cohort):
        self.events, self.weights, self.parts = cohort.denominators()
        self.offset = cohort.column("offset", 0.0)
        with np.errstate(divide="ignore"):
            self._log_parts = np.log(self.parts)

    def at(self, x, beta):
        """The deviance, and the gradient and the Hessian of half of it."""
        eta = x @ beta + self.offset
        logs = special.logsumexp(eta + self._log_parts, axis=1)
        chances = np.exp(eta + self._log_parts - logs[:, None])
        means, expected = chances @ x, self.weights @ chances
        hessian = (x.T * expected) @ x - (means.T * self.weights) @ means
        return 2 * (self.weights @ logs - self.events @ eta), (expected - self.events) @ x, hessian

    def basis(self, x):
        """Combinations of the columns that span all that varies within the risk sets."""
        x = x - x.mean(axis=0)
        sizes = np.maximum(x.std(axis=0), 1e-9)
        values, vectors = np.linalg.eigh(self.at(x / sizes, np.zeros(x.shape[1]))[2])
        return vectors[:, values > 1e-9] / sizes[:, None]

    def fit(self, x):
        """The least deviance, or its limit, and the coefficients there."""
        basis = self.basis(x)
        x, beta = (x - x.mean(axis=0)) @ basis, np.zeros(basis.shape[1])
        for _ in range(200):
            deviance, gradient, hessian = self.at(x, beta)
            step = np.linalg.solve(hessian + 1e-13 * np.eye(len(beta)), gradient)
            if abs(gradient @ step) < 1e-11:
                return deviance, basis @ (beta - step)
            while not self.at(x, beta - step)[0] <= deviance + 1e-12:
                step /= 2
            beta = beta - step
        raise AssertionError("The reference did not converge.")


def draw(seed, rows=None):
    """Each of ties, strata, late entry, weights, an offset and a level without events is there by chance."""
    rng = np.random.default_rng(seed)
    rows = rows or int(rng.choice([45, 70, 130]))

    def maybe(chance):
        return rng.random() < chance

    site, kind = (
        rng.integers(rng.choice([2, 4]), size=rows),
        rng.choice(list("abcd"), rows, p=[0.4, 0.3, 0.2, 0.1]),
    )
    frame = pd.DataFrame(
        {"x": rng.normal(size=rows), "kind": kind, "site": site, "shift": rng.normal(size=rows)}
    )
    frame["year"] = 2000 + np.round(3 * frame.x + 4 * rng.normal(size=rows))
    frame["flag"] = rng.choice(["no", "yes"], rows)
    # It is constant within the strata, or a copy of another column.
    frame["twin"] = 0.1 + 0.7 * site if maybe(0.5) else 3 * frame.x
    eta = rng.normal() * frame.x + rng.normal(size=4)[pd.factorize(kind)[0]] + 0.5 * site
    death, lost = rng.exponential(np.exp(-eta)), rng.exponential(rng.choice([1, 10]), rows)
    time = np.minimum(death, lost)
    frame["time"] = np.ceil(time * rng.choice([0.7, 4, 30])) if maybe(0.7) else time
    frame["died"] = (death < lost) & ~((kind == "d") & maybe(0.4))
    frame["start"] = np.floor(frame.time * rng.random(rows) * 4) / 4 * (rng.random(rows) < 0.6)
    frame["count"], frame["w"] = rng.integers(1, 4, rows), rng.lognormal(size=rows)
    keys = {"predictors": ["x", "kind", "year", "twin" if maybe(0.4) else "flag"]}
    choices = [{"entry": "start"}, {"strata": "site"}, {"ties": "breslow"}, {"offset": "shift"}]
    choices.append({"frequency": "count"} if maybe(0.5) else {"sampling_weights": "w"})
    choices.append(
        {"interactions": [["x", "kind"]]} if maybe(0.5) else {"controls": [keys["predictors"].pop(2)]}
    )
    for choice in choices:
        keys |= choice if maybe(0.45) else {}
    return Cohort(frame, keys)
