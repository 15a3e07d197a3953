"""A model's specification as text, under the keys of result.json."""

from shapdist.schema.specification import HeldOutSplit, Specification

# Each key that only some models have, and what a sentence calls it.
MODEL_KEYS = {
    "event_term": "event",
    "entry": "entry",
    "strata": "strata",
    "ties": "ties",
    "gap_in": "gap",
    "exposure": "exposure",
    "offset": "offset",
    "trials": "trials",
    "controls": "controls",
    "interaction_terms": "interactions",
    "weights": "weights",
    "frequency": "frequency",
    "sampling_weights": "sampling weights",
    "sampling_strata": "sampling strata",
    "replicate_weights": "replicate weights",
    "cluster": "clusters",
    "id": "id",
    "stacked_over": "stacked items",
    "filter": "filter",
    "missing": "missing values",
    "holdout": "test rows",
}
Setting = str | list[str] | HeldOutSplit


def as_text(value: Setting) -> str:
    """The value of one of ``MODEL_KEYS``, on one line."""
    if isinstance(value, HeldOutSplit):
        return value.column or f"each of {value.folds} folds in turn"
    return ", ".join(value) if isinstance(value, list) else value


def specification(record: Specification) -> dict[str, str]:
    """Those of ``MODEL_KEYS`` that the model has, as text."""
    return {key: as_text(value) for key in MODEL_KEYS if (value := getattr(record, key)) is not None}
