"""The tables of a driver analysis: scores, the full model and its checks."""

from collections import Counter
from collections.abc import Iterator, Sequence

from shapdist.families.catalog import family_of
from shapdist.report.reading import ModelReading
from shapdist.report.table import Cell, Table, from_columns
from shapdist.report.tables import left_out
from shapdist.report.text import ABSENT, Format, aligned, figure, fixed, p_value, percent, plain, span
from shapdist.schema.diagnostics import Diagnostics, ProportionalHazards, ResidualTest
from shapdist.schema.drivers import Coefficient, FullModel, HypothesisTest, Score, ScoreTable

SIGNIFICANT = 0.05
SCORES = {
    "relative_weights": "Relative weights",
    "shapley": "Shapley scores",
    "correlation": "Correlation scores",
    "jaccard": "Jaccard scores",
}
_SCORE_NOTES = {
    "shapley": "Signs, errors and tests are those of the relative weights. Prefer the bootstrap's intervals.",
    "jaccard": "Importance is in proportion to t, and not to the Jaccard coefficient (raw).",
}
_ERRORS = {
    "model": "the model's own",
    "clustered": "clustered",
    "linearised": "Taylor-linearised",
    "replicated": "from the replicate weights",
}
_CORRECTIONS = {"fdr": "Benjamini and Hochberg", "by": "Benjamini and Yekutieli"}
_MOST_CLASSES = 12


def is_significant(p: float | None) -> bool:
    return p is not None and p < SIGNIFICANT


def signed_importance(score: Score) -> float | None:
    """A score's importance, of 100, with its sign."""
    return None if score.importance is None else score.sign * score.importance


def score_order(reading: ModelReading, table: ScoreTable) -> list[str]:
    """The largest score first. Scores include chance gains, so players that are only noise come last."""
    return sorted(table, key=lambda player: (player in reading.noisy, -(table[player].importance or 0)))


def _p(p: float | None) -> Cell:
    return Cell(f"*\u00a0{p_value(p)}", 0.4) if is_significant(p) else Cell(p_value(p))


def significance_level(reading: ModelReading) -> str:
    """What the mark of a significant test means, in words."""
    text = f"p under {SIGNIFICANT}"
    if (method := reading.record.correction) is None:
        return text
    return f"{text}, corrected for multiple comparisons ({_CORRECTIONS.get(method, method.title())})"


def of_all_rows(reading: ModelReading) -> list[str]:
    """The note that a table needs under held-out fit, and otherwise none."""
    return ["These come from a fit to all rows, the test rows included."] if reading.held_out else []


def titled(reading: ModelReading, title: str) -> str:
    """A table's title, with the name of the hurdle's part that it is of."""
    return f"{title}, {reading.record.part} part" if reading.record.part else title


def _tested(rows: Sequence[Score | Coefficient], shown: Format) -> dict[str, Sequence[str | Cell]]:
    """The columns of the standard errors, in the format ``shown``, and of the tests."""
    return {
        "standard error": [shown(row.se) for row in rows],
        "t": [fixed(2)(row.t) if abs(row.t or 0) < 1e5 else figure(row.t) for row in rows],
        "p": [_p(row.p) for row in rows],
    }


def scores(reading: ModelReading, most: int | None = None) -> Iterator[Table]:
    """A table for each score, of at most ``most`` players."""
    for name, table in (reading.record.scores or {}).items():
        players = score_order(reading, table)[:most]
        rows = [table[player] for player in players]
        raw = aligned(row.raw for row in rows)
        columns: dict[str, Sequence[str | Cell]] = {
            reading.noun: [reading.marked(player) for player in players],
            "importance": [fixed(1)(signed_importance(row)) for row in rows],
            "raw": [raw(row.raw) for row in rows],
        }
        note = (
            "Scores are raw: they include chance gains. Importance adds up to 100, signs aside. "
            f"* {significance_level(reading)}. {_SCORE_NOTES.get(name, '')}"
        )
        yield from_columns(
            titled(reading, SCORES[name]),
            columns | _tested(rows, raw),
            [note.strip(), *of_all_rows(reading), *left_out(len(table), len(players), f"{reading.noun}s")],
        )


def column_name(reading: ModelReading, column: str) -> str:
    """A coefficient's name, with its player's label."""
    term, bracket, level = column.partition("[")
    return reading.name(column) if column in reading.rows else reading.name(term) + plain(bracket + level)


def coefficient_sets(model: FullModel, most: int | None = None) -> dict[str | None, dict[str, Coefficient]]:
    """The coefficients by class, or under None where there is one set. A limit on rows limits classes too."""
    if not model.classes:
        return {None: model.coefficients or {}}
    return dict(list(model.classes.items())[: _MOST_CLASSES if most else None])


def classes_left_out(model: FullModel, most: int | None) -> list[str]:
    return left_out(len(model.classes or ()), _MOST_CLASSES, "contrasts of classes") if most else []


def of_class(title: str, level: str | None) -> str:
    """A table's title, with the class of a multinomial model that it is of."""
    return title if level is None else f"{title}: “{plain(level)}” against the first class"


def _hazard_ratios(rows: Sequence[Coefficient]) -> dict[str, Sequence[str | Cell]]:
    return {
        "hazard ratio": [figure(row.hazard_ratio) for row in rows],
        "95% interval": [span(row.hazard_ratio_lower, row.hazard_ratio_upper, figure) for row in rows],
    }


def _first_coefficients(names: list[str], most: int | None) -> list[str]:
    """Where not all have room, a large factor goes last, or its levels would crowd out every other term."""
    if most is None or len(names) <= most:
        return names
    sizes = Counter(name.partition("[")[0] for name in names)
    return sorted(names, key=lambda name: sizes[name.partition("[")[0]] > most // 2)[:most]


def _coefficients(reading: ModelReading, model: FullModel, most: int | None) -> Iterator[Table]:
    sets = coefficient_sets(model, most)
    errors = _ERRORS.get(model.errors, f"robust ({model.errors.upper()})")
    for level, table in sets.items():
        names = _first_coefficients(list(table), most and max(most // len(sets), 10))
        rows = [table[name] for name in names]
        columns: dict[str, Sequence[str | Cell]] = {
            "term": [column_name(reading, name) for name in names],
            "estimate": [figure(row.estimate) for row in rows],
        }
        columns |= _tested(rows, figure)
        if reading.record.events is not None:
            del columns["t"]  # With it, a terminal would have no room for the terms' names.
            columns = {"term": columns["term"]} | _hazard_ratios(rows) | columns
        note = f"* {significance_level(reading)}. Standard errors are {errors}."
        if any(row.estimate is None for row in rows):
            note += f" {ABSENT} Aliased, or infinite."
        title = titled(reading, of_class("Coefficients", level))
        notes = [note, *of_all_rows(reading), *left_out(len(table), len(names), "coefficients")]
        notes += classes_left_out(model, most)
        yield from_columns(title, columns, notes)
    if thresholds := model.thresholds:
        cuts = [[plain(name), figure(row.estimate), figure(row.se)] for name, row in thresholds.items()]
        yield Table("Thresholds", ["between", "estimate", "standard error"], cuts)


def statistic_name(test: HypothesisTest) -> str:
    return "Wald" if test.is_wald else "likelihood ratio"


def _anova(reading: ModelReading, model: FullModel, most: int | None) -> Table:
    inflation = reading.record.diagnostics.vif if reading.record.diagnostics else None
    tests = {player: model.anova[player] for player in reading.order[:most]}
    rows = list(tests.values())
    columns: dict[str, Sequence[str | Cell]] = {
        reading.noun: [reading.name(player) for player in tests],
        statistic_name(rows[0]): [figure(row.statistic) for row in rows],
        "degrees of freedom": [fixed(0)(row.df) for row in rows],
        "p": [_p(row.p) for row in rows],
    }
    note = f"Each {reading.noun} is tested on top of all others. * {significance_level(reading)}."
    if inflation:
        columns["VIF"] = [figure(inflation.get(player)) for player in tests]
        note += " VIF: the generalised variance inflation factor, which is 1 without collinearity."
    return from_columns(
        titled(reading, "ANOVA"),
        columns,
        [note, *of_all_rows(reading), *left_out(len(reading.order), len(tests), f"{reading.noun}s")],
    )


def model(reading: ModelReading, most: int | None = None) -> list[Table]:
    """The full model's coefficients and analysis of deviance, with at most ``most`` rows in a table."""
    full = reading.record.model
    return [*_coefficients(reading, full, most), _anova(reading, full, most)] if full else []


def normality(reading: ModelReading) -> ResidualTest | None:
    """The Shapiro–Wilk test, under the one family whose residuals should be normal."""
    found = reading.record.diagnostics
    return found.shapiro_wilk if found and family_of(reading.record.family).is_normal else None


def _check_rows(reading: ModelReading, found: Diagnostics) -> list[list[str | Cell]]:
    tests = {
        "Durbin–Watson: are successive residuals related?": found.durbin_watson,
        "Shapiro–Wilk: are the residuals far from normal?": normality(reading),
        "Breusch–Pagan: does their variance follow the fit?": found.heteroscedasticity,
    }
    rows: list[list[str | Cell]] = [
        [title, figure(test.statistic), _p(test.p)] for title, test in tests.items() if test
    ]
    if found.influence:
        rows.append(["Largest leverage", figure(found.influence.max_leverage), ""])
        rows.append(["Largest Cook's distance", figure(found.influence.max_cook), ""])
        rows.append(["Largest studentized residual", figure(found.influence.max_studentized), ""])
    if found.accuracy is not None:
        rows.append([f"Rows predicted right{reading.on_test_rows}", percent(found.accuracy), ""])
    return rows


def _check_notes(reading: ModelReading, found: Diagnostics) -> Iterator[str]:
    if found.durbin_watson or normality(reading) or found.heteroscedasticity:
        yield f"* p under {SIGNIFICANT}, which answers yes."
    if found.confusion:
        totals = [sum(row.values()) for row in found.confusion.values()]
        yield f"Always predicting the commonest class is right in {percent(max(totals) / sum(totals))}."
    if reading.held_out and found.influence:
        yield "The tests and the measures of influence come from a fit to all rows."


def _proportional_hazards(reading: ModelReading, found: ProportionalHazards) -> Table:
    tests = [(reading.name(player), found.players[player]) for player in reading.order]
    rows: list[list[str | Cell]] = [
        [name, figure(test.statistic), str(test.df), _p(test.p)]
        for name, test in [*tests, ("all columns", found.overall)]
    ]
    note = (
        f"* {significance_level(reading)}: the {reading.noun}'s hazard ratio changes with time. Its value "
        "is then an average over this follow-up, and would differ over a longer or a shorter one."
    )
    header = [reading.noun, "χ²", "degrees of freedom", "p"]
    return Table("Proportional hazards", header, rows, [note, *of_all_rows(reading)])


def checks(reading: ModelReading) -> Iterator[Table]:
    """The table of the full model's diagnostics, and for a few classes their confusion matrix."""
    if (found := reading.record.diagnostics) is None:
        return
    if found.proportional_hazards:
        yield _proportional_hazards(reading, found.proportional_hazards)
    if rows := _check_rows(reading, found):
        yield Table(
            titled(reading, "Checks"), ["check", "value", "p"], rows, list(_check_notes(reading, found))
        )
    if (confusion := found.confusion) and len(confusion) <= _MOST_CLASSES:
        counts = [[plain(level), *map(fixed(0), row.values())] for level, row in confusion.items()]
        title = titled(reading, f"Observed class (down) and predicted class (across){reading.on_test_rows}")
        yield Table(title, ["observed", *map(plain, confusion)], counts, matrix=True)
