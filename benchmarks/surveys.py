"""Survey designs: what they cost beside the default intervals, and how often their intervals cover.

python -m benchmarks.surveys cost
python -m benchmarks.surveys coverage [SETTING...] [--samples N]
"""

import argparse
import time
import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import shapdist
from benchmarks.coverage import figures, summary, true_values
from benchmarks.designs import survey, with_replicates
from benchmarks.populations import Setting

PLAYERS = ["strong", "weak", "area", "idle", "idle_area", "idle_factor"]
STRATA = {"sampling_strata": "stratum", "cluster": "unit"}


@dataclass(frozen=True)
class Design:
    """A survey of `designs.survey`, analysed by its strata or by replicate weights of that ``method``."""

    family: str
    shape: dict = field(default_factory=dict)
    method: str | None = None
    calibrated: bool = False
    keys: dict = field(default_factory=dict)
    has_truth: bool = True

    def _draw(self, rng, family, vast):
        frame = survey(rng, family, vast, **self.shape)
        frame["region"] = pd.Categorical(frame["stratum"] * 4 // (frame["stratum"].max() + 1))
        return (
            with_replicates(rng, frame, self.method, self.calibrated)[0]
            if self.method and not vast
            else frame
        )

    def setting(self, with_design=True):
        keys = {"predictors": PLAYERS, "sampling_weights": "w"}
        if with_design:
            rng = np.random.default_rng(0)
            frame = survey(rng, self.family, **self.shape)
            keys |= with_replicates(rng, frame, self.method)[1] if self.method else STRATA
        keys = {key: value for key, value in (keys | self.keys).items() if value is not None}
        return Setting(self._draw, self.family, keys)


DOMAIN = {"filter": "in_domain"}
FITTED = {"controls": "C(stratum)"}
DESIGNS = {
    "two_units": Design("binomial"),
    "seven_strata": Design("gaussian", {"strata": 7}),
    "many_units": Design("poisson", {"strata": 4, "units": 10, "size": 50}),
    "uneven_units": Design("gaussian", {"strata": 30, "size": 40, "uneven": 1.0}),
    "informative": Design("gaussian", {"informative": True}),
    "informative_binary": Design("binomial", {"strata": 30, "informative": True}),
    "small_domain": Design("gaussian", {"strata": 20, "size": 50, "domain": 0.45}, keys=DOMAIN),
    "region_player": Design("gaussian", {"strata": 16}, keys={"predictors": [*PLAYERS, "region"]}),
    "strata_fitted": Design("gaussian", {"strata": 60, "size": 25}, keys=FITTED),
    "rows_in_strata": Design("gamma", {"strata": 5, "units": 300, "size": 1}, keys={"cluster": None}),
    "pairs_of_rows": Design("gaussian", {"strata": 1500, "size": 1}, keys={"cluster": None}),
    "many_levels": Design("poisson", {"levels": 60}),
    "lifetimes": Design("cox", {"size": 60}, keys={"event": "died"}),
    "ratings": Design("ordered_logit", {"strata": 25, "size": 50}),
    "held_out": Design(
        "gaussian", {"strata": 25, "size": 50}, keys={"measure": "heldout_kl"}, has_truth=False
    ),
    "brr": Design("gaussian", method="brr"),
    "fay_calibrated": Design("binomial", {"strata": 30, "size": 50}, "fay", calibrated=True),
    "brr_many_levels": Design("gaussian", {"levels": 60}, "brr"),
    "fay_lifetimes": Design("cox", {"size": 60}, "fay", calibrated=True, keys={"event": "died"}),
    "jackknife": Design("gamma", {"size": 60}, "jackknife"),
    "stratified_jackknife": Design("gaussian", {"units": 3, "size": 40}, "stratified jackknife", True),
    "jackknife_domain": Design(
        "gaussian", {"strata": 20, "size": 50, "domain": 0.45}, "jackknife", keys=DOMAIN
    ),
    "sdr": Design("gaussian", {"strata": 200, "size": 5}, "sdr"),
    "bootstrap": Design("poisson", {"size": 50}, "bootstrap", calibrated=True),
    "brr_strata_fitted": Design("gaussian", {"strata": 60, "size": 25}, "brr", keys=FITTED),
}


def coverage(names, samples, in_full):
    for index, name in enumerate(names or DESIGNS):
        design = DESIGNS[name]
        truth = true_values(design.setting(with_design=False)) if design.has_truth else None
        table = figures(design.setting(), samples, truth)
        line = table if in_full else pd.DataFrame([summary(table)], index=[f"{name:22}"])
        text = line.to_string(float_format="{:.2f}".format, na_rep="", col_space=7)
        print(f"{name}\n{text}" if in_full else text if index == 0 else text.splitlines()[-1], flush=True)


def _seconds(frame, keys, repeats):
    """The least CPU time of an analysis, on all its threads."""
    found = []
    for _ in range(repeats):
        start = time.process_time()
        shapdist.analyze(frame, response="y", family="binomial", sampling_weights="w", **keys)
        found.append(time.process_time() - start)
    return min(found)


def cost(repeats):
    """Logits of the sizes of NHANES, MEPS and a state's ACS. The default has sampling weights alone."""
    for strata, size, added in [(15, 300, 0), (15, 300, 4), (63, 240, 4), (63, 1600, 2)]:
        rng = np.random.default_rng(0)
        frame = survey(rng, "binomial", strata=strata, size=size)
        more = pd.DataFrame(rng.normal(size=(len(frame), added))).add_prefix("x")
        frame, players = pd.concat([frame, more], axis=1), {"predictors": [*PLAYERS, *more]}
        designs = {
            "strata and units": (frame, STRATA),
            "strata alone": (frame, {"sampling_strata": "stratum"}),
            "Fay's weights": with_replicates(rng, frame, "fay"),
            "calibrated": with_replicates(rng, frame, "fay", calibrated=True),
        }
        default = _seconds(frame, players, repeats + 1)
        ratios = [
            f"{name} {_seconds(own, players | keys, repeats) / default:.2f}"
            for name, (own, keys) in designs.items()
        ]
        print(
            f"{len(frame):,} rows, {6 + added} players, {strata + 1} replicate weights: the default takes "
            f"{default:.3f} CPU seconds; times that, {', '.join(ratios)}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["cost", "coverage"])
    parser.add_argument("settings", nargs="*", help=", ".join(DESIGNS))
    parser.add_argument("--samples", type=int, default=400)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--players", action="store_true", help="show each player's figures, not the worst")
    parsed = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    if parsed.table == "cost":
        cost(parsed.repeats)
    else:
        coverage(parsed.settings, parsed.samples, parsed.players)
