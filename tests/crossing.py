"""Seeded combinations of all the keys, with data that suit them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from benchmarks.designs import with_replicates
from shapdist.families.catalog import HURDLES, NAMES, family_of
from shapdist.families.measures import measures_of
from tests.families.supports import support_of
from tests.games.portfolio import portfolio

# The first fifty are as they come. The next bring each rare key and family to two successes.
SEEDS = [*range(50), 81, 86, 91, 98, 109, 115, 120, 122, 141, 142, 145, 234, 243, 251, 382]
# These bring other kinds of refusal.
SEEDS += [60, 75, 79, 118, 206, 231, 232]
# The seeds whose keys have no meaning together, or do not suit their data.
REFUSED = {1, 8, 46, 60, 75, 79, 118, 206, 231, 232}
# A key is drawn so much less often where the manual says that it is refused.
_RARELY = 0.04
_LINKS = {"binomial": ["probit", "cloglog"], "gamma": ["inverse"], "poisson": ["sqrt"]}
_OF_FAMILY = {
    "tweedie": {"power": 1.5},
    "negative_binomial": {"theta": 2},
    "truncated_poisson": {"saturated": "observed"},
    "ordered_logit": {"levels": [2, 1, 0]},
    "binomial": {"trials": "tries"},
    **{name: {"zero_predictors": ["strong", "noise"]} for name in HURDLES},
}


def _frame(rng, seed, family):
    rows = int(rng.choice([240, 600, 1800]))
    frame, place = portfolio(seed, rows), np.arange(rows)
    responses = {
        "real": frame["score"],
        "proportion": frame["renewed"],
        "non_negative": frame["claims"] * (frame["cost"] if family in ("tweedie", "hurdle_gamma") else 1),
        "open_proportion": 1 / (1 + np.exp(-frame["score"] / frame["score"].std())),
        "positive": 1 + frame["cost"],
        "from_one": 1 + frame["claims"],
    }
    y = responses.get(support_of(family), frame["claims"].clip(upper=2))
    if family == "cox":
        # Whole days, so that many events are tied.
        y = np.ceil(10 * frame["cost"])
    # The areas differ in their response, and the outer ones are rare.
    area = np.digitize(y.rank(pct=True) + rng.normal(0.5, 1, rows), np.linspace(-1.5, 3.5, 20))
    return frame[["strong", "proxy", "weak", "count", "flag", "noise"]].assign(
        y=y,
        region=frame["region"].map("r{}".format).astype(str),
        area=pd.Series(area * 8 % 21).map("a{}".format),
        sex=np.where(frame["strong"] + 2 * rng.normal(size=rows) > 0, "m", "f"),
        dx_heart=1 * (frame["strong"] + rng.normal(size=rows) > 1),
        dx_lung=1 * (rng.random(rows) < 0.1),
        dx_unknown=1 * (rng.random(rows) < 0.5),
        died=rng.random(rows) < 0.7,
        start=np.floor(y * rng.uniform(0, 0.6, rows)),
        tries=1 + rng.poisson(0.7, rows),
        size=rng.integers(1, 4, rows),
        w=rng.lognormal(3, 0.4, rows),
        years=rng.uniform(0.3, 1, rows),
        year=rng.integers(2021, 2025, rows),
        side=rng.choice(["north", "south", "west"], rows, p=[0.5, 0.45, 0.05]),
        policy=rng.permutation(rows),
        household=place // 3,
        stratum=place % 15,
        unit=place // 15 % 2,
        base=rng.normal(size=rows),
        cover_home=rng.normal(size=rows),
        cover_car=rng.normal(size=rows),
    )


class _Draw:
    """The keys are drawn topic by topic. What one topic chooses makes some keys of the next unsuitable."""

    def __init__(self, seed):
        self.rng = np.random.default_rng([seed, 7])
        name = str(self.rng.choice([*NAMES, "cox", "cox", "binomial", "poisson"]))
        self.family, self.frame = family_of(name), _frame(self.rng, seed, name)
        self.keys = {"response": "y", "family": name, "seed": seed, "tolerance": 0.02}
        self.is_cox, self.is_shrunk = name == "cox", False
        self.has_mean = not (self.is_cox or self.family.has_classes)

    def maybe(self, chance, *options, suits=True):
        """Add the keys of one of the options, and say whether that happened."""
        if is_drawn := self.rng.random() < chance * (1 if suits else _RARELY):
            self.keys.update(options[self.rng.integers(len(options))])
        return is_drawn

    def lacks(self, *keys):
        return self.keys.keys().isdisjoint(keys)

    def model(self):
        name = self.keys["family"]
        self.maybe(0.5 * (name in _OF_FAMILY), _OF_FAMILY.get(name))
        self.maybe(0.3 * (name in _LINKS), *({"link": link} for link in _LINKS.get(name, [])))
        self.maybe(1 if self.is_cox else 0.005, {"event": "died"})
        for option in ({"entry": "start"}, {"strata": "flag"}, {"ties": "breslow"}):
            self.maybe(0.4 * self.is_cox, option)
        is_log = self.keys.get("link", self.family.default_link) == "log"
        self.maybe(0.3, {"exposure": "years"}, suits=is_log and not self.is_cox)
        self.maybe(
            0.15 * self.lacks("link"), {"offset": "0.1 * base"}, suits=self.has_mean and name not in HURDLES
        )
        self.maybe(0.25, {"route": "partitioned"}, suits=not self.is_cox)

    def design(self):
        in_memory = self.lacks("route")
        if self.maybe(0.25, {"sampling_weights": "w"}, suits=in_memory):
            strata = {"sampling_strata": "stratum"}
            if self.maybe(0.55, strata, strata | {"cluster": "unit"}):
                return
            method = str(self.rng.choice(["brr", "fay", "jackknife", "sdr", "bootstrap"]))
            self.frame, keys = with_replicates(self.rng, self.frame, method, self.rng.random() < 0.3)
            self.keys |= keys
            return
        kinds = ["frequency", "sampling_weights"] + ["weights"] * (not self.is_cox)
        self.maybe(0.5, *({key: "size"} for key in kinds))
        self.maybe(0.25, {"cluster": "household"})
        self.maybe(0.3, {"id": "policy"}, suits=self.lacks("frequency") or not self.lacks("cluster"))

    def players(self):
        has_design = not self.lacks("sampling_strata", "replicate_weights")
        may_shrink = not has_design and (self.family.has_order or self.is_cox)
        given = ", variance=0.1" * (not self.lacks("sampling_weights") or self.rng.random() < 0.3)
        terms = ["lump(area, least=15)", "te(count, base, df=[2, 3])", "count", "dx_*"]
        self.is_shrunk = self.rng.random() < 0.3 * (1 if may_shrink else _RARELY)
        term = f"credibility(area{given})" if self.is_shrunk else str(self.rng.choice(terms))
        extra = term if term == "dx_*" and self.rng.random() < 0.5 else {"extra": term}
        self.keys["predictors"] = ["strong", "weak", "region", "noise", extra]
        self.maybe(term == "dx_*", {"exclude": ["*unknown"]})
        controls = [["proxy"], ["pro?y"], ["bs(proxy, df=3)"]]
        self.maybe(0.3, *({"controls": each} for each in controls))
        self.maybe(0.3, {"groups": {"pair": ["strong", "weak"]}}, {"groups": {"pair": ["*on*"]}})
        self.maybe(0.2, {"interactions": [["weak", "region"]]}, {"interactions": [["strong", "weak"]]})
        self.maybe(0.1, {"labels": {"strong": "A <b>strong</b> one", "y": "The outcome"}})

    def rows(self):
        self.maybe(0.2, {"by": "side"})
        self.maybe(0.15, {"filter": "base > -1"})
        stack = {"over": ["home", "car"], "columns": {"cover": "cover_{}"}}
        self.maybe(0.06, {"stack": stack, "controls": ["cover"]}, suits=self.lacks("route"))
        if self.rng.random() < 0.3:
            for name in ("weak", "region"):
                self.frame[name] = self.frame[name].mask(self.rng.random(len(self.frame)) < 0.05)
            self.maybe(1, *({"missing": mode} for mode in ("drop", "category", "category")))
            imputed = [{"missing": "impute"}, {"missing": "multiple_imputation", "imputations": 2}]
            if self.maybe(0.5, *imputed, suits=self.lacks("route")):
                self.maybe(0.5, {"auxiliary": ["cou*"]})
            self.maybe(1, {"missing": "error"}, suits=False)
            if self.maybe(0.3, {"data": {"path": "rows", "na": {"we?k": [-99]}}}):
                self.frame["weak"] = self.frame["weak"].fillna(-99)
        self.maybe(0.2 * self.lacks("data"), {"data": {"delta": "rows"}})

    def question(self):
        gaps = ["sex", {"between": "sex", "kind": "predicted"}, {"between": "year", "levels": [2024, 2022]}]
        suits = self.has_mean and self.keys.get("missing") != "impute"
        if not self.maybe(0.22, *({"gap": gap} for gap in gaps), suits=suits):
            barred = ("aic", "bic") if self.is_shrunk else ()
            names = [name for name in measures_of(self.keys["family"]) if name not in barred]
            self.maybe(0.4, *({"measure": name} for name in names))
            self.maybe(1, {"measure": "mcfadden"}, suits=False)
        holdouts = [{"folds": 2}, {"column": "year == 2024"}]
        options = [{"measure": "heldout_kl", "holdout": holdout} for holdout in holdouts]
        if self.maybe(0.3, *options, suits=self.lacks("gap")):
            self.maybe(0.5, {"holdout": self.keys["holdout"] | {"rebase": True}}, suits=self.has_mean)
        self.maybe(0.25, {"method": "sampled"})
        searches = ["best_models", "overlaps", "missing_interactions"]
        self.maybe(0.3, {"find": searches}, *({"find": [each]} for each in searches), suits=self.lacks("gap"))

    def drivers(self):
        of_fit, in_memory = self.lacks("gap"), self.lacks("route")
        in_sample = self.keys.get("measure") != "heldout_kl"
        if self.maybe(0.3, {"inference": True}, suits=of_fit):
            self.maybe(0.4, {"robust_se": "hc1"}, suits=not self.family.has_classes)
            self.maybe(0.3, {"correction": "holm"})
        has_residuals = of_fit and self.family.has_order and not self.is_cox
        scores = ["relative_weights"] + ["shapley"] * in_sample
        suits = has_residuals and self.lacks("interactions") and not self.is_shrunk
        self.maybe(0.2, {"scores": scores}, {"scores": scores, "absolute": True}, suits=suits)
        suits = has_residuals and in_memory and in_sample and self.lacks("imputations")
        self.maybe(0.15, {"outliers": 0.02}, suits=suits)
        self.maybe(0.15, {"predictions": True}, suits=of_fit and in_memory)

    def intervals(self):
        self.maybe(1, *({"bootstrap": value} for value in (False, 40, 40, 40)))
        self.maybe(0.15, {"bootstrap": {"replicates": 40, "interval": "percentile"}}, suits=self.lacks("gap"))
        refit = {"bootstrap": {"replicates": 4, "refit": True}}
        self.maybe(0.08, refit, suits=self.lacks("gap", "route", "replicate_weights"))


def combination(seed):
    """A frame and keys. Some have no meaning together, on purpose."""
    draw = _Draw(seed)
    for topic in (
        draw.model,
        draw.design,
        draw.players,
        draw.rows,
        draw.question,
        draw.drivers,
        draw.intervals,
    ):
        topic()
    return draw.frame, draw.keys


def stored(frame, keys, folder):
    """The keys, with the frame written into the folder as their ``data``."""
    data = keys.get("data", {"path": "rows"})
    if "delta" in data:
        pytest.importorskip("deltalake").write_deltalake(folder / "rows", pa.Table.from_pandas(frame))
        return keys | {"data": {"delta": str(folder / "rows")}}
    frame.to_parquet(folder / "rows.parquet", row_group_size=250)
    return keys | {"data": data | {"path": str(folder / "rows.parquet")}}
