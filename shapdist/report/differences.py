"""What else differs between two results, and may move their values."""

from shapdist.report.reading import Reading
from shapdist.report.specification import MODEL_KEYS, Setting, as_text
from shapdist.report.text import plain
from shapdist.schema.kinds import AnyResult
from shapdist.schema.model import ModelResult

# These choose or name the rows. Runs that differ in them, such as two years, are still of one model.
_OF_ROWS = ("filter", "holdout", "id")
# The measures that grow with the number of rows.
_GROWING = ("loglik", "loglik_gain", "lr", "aic", "bic")


def of_model(before: Reading, after: Reading) -> list[str]:
    """A sentence for each way in which the models differ, their players aside."""
    old, new = before.record, after.record
    names = {key: key for key in ("response", "event", "family", "link", "part")}
    names |= {key: name for key, name in MODEL_KEYS.items() if key not in _OF_ROWS}
    changes = _changes(old, new, names)
    if isinstance(old, ModelResult) and isinstance(new, ModelResult) and old.rows_read and new.rows_read:
        old_terms, new_terms = old.terms or {}, new.terms or {}
        shared = [player for player in after.order if player in before.rows]
        if redefined := [name for name in shared if old_terms.get(name) != new_terms.get(name)]:
            changes.append(f"The terms of {after.named(redefined, 4)} differ.")
    return changes


def are_of_one_model(before: Reading, after: Reading) -> bool:
    """Whether only their rows differ."""
    is_alike = before.measure == after.measure and before.rows.keys() == after.rows.keys()
    return is_alike and not of_model(before, after)


def of_rows(before: Reading, after: Reading) -> list[str]:
    """Likewise for the rows and the list of players."""
    old, new = before.record, after.record
    notes = _changes(old, new, {key: MODEL_KEYS[key] for key in _OF_ROWS})
    if (
        isinstance(old, ModelResult)
        and isinstance(new, ModelResult)
        and old.rows
        and new.rows
        and old.rows != new.rows
    ):
        note = f"Rows: {old.rows:,}, then {new.rows:,}."
        notes.append(f"{note} This measure grows with them." if new.measure in _GROWING else note)
    if before.rows.keys() != after.rows.keys():
        notes.append(f"The {after.noun}s differ, which moves the values of those that stay.")
    return notes


def grouping(reading: Reading) -> dict[str, set[str]]:
    """Each group's players. A group's value depends on all of that."""
    groups = reading.record.groups if isinstance(reading.record, ModelResult) else None
    return {name: set(group.players) for name, group in (groups or {}).items()}


def why_unpaired(old: AnyResult, new: AnyResult) -> str | None:
    """A sentence that says why the runs' replicates are not paired; None where they are, or have no rows."""
    if not (isinstance(old, ModelResult) and isinstance(new, ModelResult)):
        has_rows = any(getattr(record, "response", None) for record in (old, new))
        return "The rows behind a surrogate cannot be paired." if has_rows else None
    if any(record.sampling_strata or record.replicate_weights for record in (old, new)):
        return "Replicates that follow a survey's design cannot be paired."
    if any(record.frequency and not record.cluster for record in (old, new)):
        return "The observations behind a frequency cannot be paired."
    if not (old.id and new.id):
        return "To test runs that share rows, give both an id."
    if not (old.pairing and new.pairing):
        return "The cells of a fixed grid cannot be paired, and nor can values without intervals."
    if (old.id, old.cluster, old.pairing.seed) != (new.id, new.cluster, new.pairing.seed):
        return "To test runs that share rows, give both the same id, cluster and seed."
    return None


def _changes(old: AnyResult, new: AnyResult, names: dict[str, str]) -> list[str]:
    """A sentence for each key that differs. ``names`` gives the keys, and what the sentences call them."""
    settings = {name: (getattr(old, key, None), getattr(new, key, None)) for key, name in names.items()}
    # A run of format 1 has no rows_read, and states fewer keys. Its silence is no change.
    if (getattr(old, "rows_read", None) is None) != (getattr(new, "rows_read", None) is None):
        settings = {name: pair for name, pair in settings.items() if None not in pair}

    def shown(value: Setting | None) -> str:
        return "none" if value is None else f"“{plain(as_text(value))}”"

    def meant(value: Setting | None) -> Setting | None:
        return sorted(value) if isinstance(value, list) else value

    return [
        f"{name.capitalize()}: {shown(before)}, then {shown(after)}."
        for name, (before, after) in settings.items()
        if meant(before) != meant(after)
    ]
