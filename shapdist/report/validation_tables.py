"""The validation on test rows as tables, with a sentence that says what to do."""

from shapdist.report.reading import ModelReading
from shapdist.report.table import Table, from_columns, outside_note
from shapdist.report.tables import left_out
from shapdist.report.text import ABSENT, fixed, span

# Actual over expected is worth a remark beyond this distance from 1.
_OFF_LEVEL = 0.05
_number = fixed(4)


def summary(reading: ModelReading) -> Table:
    found = reading.record.validation
    assert found
    pairs = {
        "Gini": (found.gini, found.baseline_gini),
        "AUC": (found.auc, found.baseline_auc),
        "concordance": (found.concordance, found.baseline_concordance),
    }
    rows = [[name, *map(_number, pair)] for name, pair in pairs.items() if pair[0] is not None]
    if found.actual_over_expected is not None:
        rows.append(["actual over expected", _number(found.actual_over_expected), ABSENT])
    part = f", {reading.record.part} part" if reading.record.part else ""
    return Table(f"On the test rows{part}", ["", "full model", "baseline"], rows, [advice(reading)])


def gini_lost(reading: ModelReading, most: int) -> Table | None:
    order = sorted(reading.order, key=lambda player: -(reading.rows[player].gini_lost or 0))
    rows = [reading.rows[player] for player in order[:most]]
    if rows[0].gini_lost is None:
        return None
    columns = {
        reading.noun: list(map(reading.name, order[:most])),
        "Gini lost": [_number(row.gini_lost) for row in rows],
    }
    if rows[0].gini_lost_lower is not None:
        columns[reading.interval] = [span(row.gini_lost_lower, row.gini_lost_upper, _number) for row in rows]
    notes = outside_note([(row.gini_lost, row.gini_lost_lower, row.gini_lost_upper) for row in rows], _number)
    notes += left_out(len(order), most, f"{reading.noun}s")
    return from_columns(f"What removing a {reading.noun} loses", dict(columns), notes)


def advice(reading: ModelReading) -> str:
    record, found = reading.record, reading.record.validation
    assert found
    if reading.explained <= 0:
        text = f"The {reading.noun}s do not improve on the baseline in the test rows, so keep the baseline."
    elif not reading.surely_explains:
        text = (
            "The full model predicts the test rows better than the baseline does, but that is not shown to "
            "be more than chance."
        )
    else:
        text = "The full model predicts the test rows better than the baseline does, so prefer it."
    ratio = found.actual_over_expected
    if ratio is not None and abs(ratio - 1) > _OFF_LEVEL:
        way = "above" if ratio > 1 else "below"
        text += f" The test rows' total is {abs(ratio - 1):.0%} {way} what the full model predicts, so "
        is_rebased = record.holdout and record.holdout.rebase
        text += (
            "correct that level before use." if is_rebased else "see if rebase changes the Shapley values."
        )
    return text
