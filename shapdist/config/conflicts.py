"""Keys that are each valid, but have no meaning together."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from shapdist.config.forms import has_wildcard
from shapdist.config.gap import GAP, conflicts_of_gap
from shapdist.config.survey import conflicts_of_design
from shapdist.config.wording import listed, quoted
from shapdist.families.catalog import HURDLES, family_of
from shapdist.families.measures import measures_of

if TYPE_CHECKING:
    from shapdist.config.schema import Config

Conflict = tuple[str, str]
# Why a partial likelihood takes none of these measures.
_NOT_PER_EVENT = {
    **dict.fromkeys(("kl", "mcfadden"), ": 1 − ℓ/ℓ₀ of a partial likelihood tends to 0 as the data grow"),
    **dict.fromkeys(("cox_snell", "nagelkerke", "estrella"), ": it falls as more rows are censored"),
}


class Conflicts(ValueError):
    """Several refusals from one validator, each a key and what is wrong with it."""

    def __init__(self, found: list[Conflict]) -> None:
        super().__init__("\n".join(f"{key}: {message}" for key, message in found))
        self.found = found


def conflicts_of(config: "Config") -> Iterator[Conflict]:
    """Each key that cannot go with the config's other keys, and the sentence that says why."""
    yield from _of_family(config)
    yield from _of_survival(config)
    yield from _of_rows(config)
    yield from _of_id(config)
    yield from conflicts_of_design(config)
    yield from _of_players(config)
    yield from _of_drivers(config)
    yield from conflicts_of_gap(config)


def _of_family(config: "Config") -> Iterator[Conflict]:
    name, family = config.family, family_of(config.family)
    if config.link and config.link not in family.links:
        yield "link", f"{name} takes {listed(family.links)}, not {quoted(config.link)}."
    if config.measure not in (*(measures := measures_of(name)), GAP):
        why = _NOT_PER_EVENT.get(config.measure, "") if family.has_risk_sets else ""
        yield "measure", f"{config.measure} has no meaning under family {name}{why}. Use {listed(measures)}."
    own = family.nuisance.name if family.nuisance else None
    if config.theta is not None and own != "theta":
        yield "theta", f"family {name} has no theta. Remove it, or use family: negative_binomial."
    if config.power is not None and own != "power":
        yield "power", f"family {name} has no power. Remove it, or use family: tweedie."
    elif config.power == 2:
        yield "power", "a Tweedie power of 2 is the gamma distribution. Use family: gamma."
    if config.saturated == "observed" and not family.is_truncated:
        yield "saturated", f"only truncated counts have a choice of saturated model, not {name}. Remove it."
    if config.trials and not family.takes_trials:
        yield "trials", f"needs family: binomial. Under {name}, a size at risk is an exposure."
    if config.levels is not None:
        if not family.domain.most_labels or config.trials:
            yield "levels", "needs a response of labels: binomial, ordered_logit or multinomial_logit."
        elif not 2 <= len(config.levels) <= family.domain.most_labels:
            yield "levels", f"{name} needs {'two or more' if family.has_classes else 'two'} labels."
    if config.offset and not family.has_order:
        yield "offset", "has no meaning where each class has its own linear predictor. Use controls."
    if config.exposure and (refusal := family.exposure_refusal(config.link_name)):
        yield "exposure", refusal


def _of_survival(config: "Config") -> Iterator[Conflict]:
    if not family_of(config.family).has_risk_sets:
        given = {"event": config.event, "entry": config.entry, "ties": config.ties != "efron"}
        for key in filter(given.get, given):
            yield key, f"needs family: cox, not {config.family}. Remove it, or change the family."
        if config.strata:
            yield (
                "strata",
                "needs family: cox. List the column under controls, or a survey's as sampling_strata.",
            )
        return
    if not config.event:
        yield "event", "is required under family cox. Give a column or condition that is true for an event."
    if config.weights:
        yield (
            "weights",
            "a Cox model has no variance for precision weights to divide. Give numbers of equal rows as "
            "frequency, and survey or inverse probability weights as sampling_weights.",
        )
    if config.scores:
        yield "scores", "need a response that is known in every row, and a censored time is not. Remove it."
    if config.outliers:
        yield (
            "outliers",
            "would remove the earliest events and the longest survivors of a Cox model. Remove it.",
        )


def _of_rows(config: "Config") -> Iterator[Conflict]:
    if config.frequency and config.sampling_weights:
        yield "sampling_weights", "cannot be used with frequency. Keep one, or give their product."
    has_folds = config.holdout.folds != type(config.holdout).model_fields["folds"].default
    if config.holdout.column and has_folds:
        yield "holdout", "takes a column or folds, not both."
    if (config.holdout.column or has_folds or config.holdout.rebase) and config.measure != "heldout_kl":
        yield "holdout", "is used only by measure: heldout_kl. Add that, or remove it."
    if config.holdout.rebase and family_of(config.family).has_risk_sets:
        yield "holdout", "a Cox model has no intercept, and is scored within its test rows. Remove rebase."
    elif config.holdout.rebase and family_of(config.family).has_classes:
        yield "holdout", f"rebase refits one intercept, and {config.family} has several. Remove it."
    if config.auxiliary and config.missing not in ("impute", "multiple_imputation"):
        yield "auxiliary", "is used only by missing: impute or multiple_imputation. Add one, or remove it."
    if config.stack and config.stack.name in config.stack.columns:
        yield "stack", f"{quoted(config.stack.name)} is both its name and one of its columns. Rename one."


def _of_id(config: "Config") -> Iterator[Conflict]:
    if not config.id:
        return
    for key in ("sampling_strata", "replicate_weights"):
        if getattr(config, key):
            yield (
                "id",
                f"cannot pair the replicates under {key}, which follow the survey's design. Remove id. To "
                "compare waves that share units, give those as cluster beside sampling_weights.",
            )
    if config.frequency and not config.cluster:
        yield (
            "id",
            "cannot tell which of the observations behind a frequency two runs share. Remove it, give a "
            "row for each observation, or name the units that were sampled as cluster.",
        )


def _of_players(config: "Config") -> Iterator[Conflict]:
    if config.zero_predictors and not family_of(config.family).part_names:
        yield "zero_predictors", f"needs a hurdle family: {listed(HURDLES)}."
    terms = {term for terms in (config.predictors or {}).values() for term in terms}
    if config.exclude and terms and not any(map(has_wildcard, [*terms, *config.controls])):
        yield "exclude", "applies only to patterns, or where there is no predictors key. Remove it."
    if both := [term for term in config.controls if term in terms]:
        yield "controls", f"{listed(both)} is also among the predictors, where it could add nothing."
    seen: set[frozenset[str]] = set()
    for players in config.interactions:
        if len(players) < 2:
            yield "interactions", f"each is a list of two or more players, as in [[a, b]], not {players}."
        elif frozenset(players) in seen:
            yield "interactions", f"{players} is listed more than once. Keep one."
        seen.add(frozenset(players))
    group_of: dict[str, str] = {}
    for group, players in config.groups.items():
        if not players:
            yield "groups", f"{quoted(group)} has no players. Give it one, or remove it."
        for player in players:
            if group_of.setdefault(player, group) != group:
                yield "groups", f"{quoted(player)} is in {listed([group_of[player], group])}. Keep one."


def _of_drivers(config: "Config") -> Iterator[Conflict]:
    name, family = config.family, family_of(config.family)
    if config.robust_se and family.has_classes:
        yield "robust_se", f"is not defined for family {name}. Remove it; the bootstrap's intervals remain."
    if config.outliers and not family.has_order:
        yield "outliers", f"family {name} has no residual to rank the rows by. Remove it."
    if config.outliers and config.missing == "multiple_imputation":
        yield "outliers", "would remove other rows from each imputation. Remove it, or use missing: impute."
    for score in config.scores:
        borrows = score in ("relative_weights", "shapley")
        if not family.has_order and score != "jaccard":
            yield "scores", f"{score} needs a response with an order, which family {name} lacks. Remove it."
        elif borrows and config.interactions:
            yield "scores", f"{score} has no signs or errors with interactions. Remove one of the two."
        elif score == "shapley" and config.measure == "heldout_kl":
            yield "scores", "shapley needs fits to all rows, which heldout_kl lacks. Use relative_weights."
