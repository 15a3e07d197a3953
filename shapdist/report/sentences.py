"""The answer in plain sentences."""

from collections.abc import Iterator

from shapdist.families.catalog import family_of
from shapdist.report import gap_sentences, order_sentences, ranking, segment_sentences
from shapdist.report.gap_reading import gap_reading
from shapdist.report.naming import model_and_rows
from shapdist.report.plain_reading import PlainReading, in_plain_words
from shapdist.report.ranking import Figures
from shapdist.report.reading import AnyReading, FunctionReading, SensitivityReading
from shapdist.report.text import aligned, joined, plain, span, whole_percent

_LEADERS, _MOST_GROUPS = 3, 4
# A reader takes a smaller part of the error for a failure.
_LOW = 0.1


def answer(reading: AnyReading) -> list[str]:
    """The `findings`, and then which model and rows they are of."""
    basis = [] if isinstance(reading, SensitivityReading) else model_and_rows(reading.record)
    return findings(reading) + ([" ".join(basis)] if basis else [])


def findings(reading: AnyReading) -> list[str]:
    """One short paragraph for each thing that a reader asks first."""
    if gap := gap_reading(reading):
        return gap_sentences.findings(gap)
    reading = in_plain_words(reading)
    if isinstance(reading, SensitivityReading):
        return list(_effects(reading))
    if isinstance(reading, FunctionReading):
        return list(filter(None, [_function_range(reading), order_sentences.leaders(reading)]))
    assert isinstance(reading, PlainReading)
    order = [
        order_sentences.leaders(reading),
        order_sentences.certainty(reading),
        order_sentences.noise(reading),
    ]
    paragraphs = [
        [_held_fixed(reading), _explained(reading), _caveat(reading)],
        [groups(reading)],
        order,
        [parts(reading)],
        *([text] for text in segment_sentences.summary(reading)),
    ]
    return [text for sentences in paragraphs if (text := " ".join(filter(None, sentences)))]


def _function_range(reading: FunctionReading) -> str:
    total, baseline = reading.record.total, reading.record.baseline
    shown = aligned([total, baseline])
    return (
        f"The function is {shown(baseline)} with no player and {shown(total)} "
        f"with all. The difference, {reading.number(reading.explained)}, is split among them."
    )


def _held_fixed(reading: PlainReading) -> str:
    if not reading.held_fixed:
        return ""
    verb, them = ("is", "it") if len(reading.held_fixed) == 1 else ("are", "they")
    return (
        f"{reading.fixed} {verb} in every model, so a predictor counts only for what {them} "
        f"{'misses' if them == 'it' else 'miss'}, and 0 means no better than {reading.fixed_briefly}."
    )


def _total(reading: PlainReading) -> Figures:
    """The value of the model with all players."""
    record, total = reading.record, reading.bootstrap.total if reading.bootstrap else None
    corrected = record.baseline + sum(map(reading.value, reading.order)) if reading.corrected else None
    if total is None:
        return Figures(record.total, corrected)
    return Figures(record.total, total.corrected if reading.corrected else None, (total.lower, total.upper))


def _with_interval(reading: PlainReading, figures: Figures) -> str:
    """The interval in brackets, to follow a figure; nothing where it has none."""
    if figures.interval[0] is None:
        return ""
    shown = reading.format_of([reading.record.total, reading.explained])
    raw = f"{shown(figures.raw)} if chance gains are counted, with a " if reading.raw_intervals else ""
    return f" ({raw}{reading.interval}{' of' if raw else ':'} {span(*figures.interval, shown)})"


def _explained(reading: PlainReading) -> str:
    """How much the model explains, and on what scale."""
    record, total = reading.record, _total(reading)
    shown, interval = reading.format_of([record.total, reading.explained]), _with_interval(reading, total)
    subject, ending = ("the whole model", "s") if reading.has_baseline else ("the predictors together", "")
    response = f"“{reading.response}”"
    if reading.held_out:
        what = response if record.events is None else "the time to the event"
        text = f"On rows that were kept out of the fitting, {subject} "
        if total.value >= 0:
            text += f"cut{ending} the error in predicting {what} by {shown(total.value)}{interval}."
        else:
            text += f"make{ending} the predictions of {what} worse: the cut in error is "
            text += f"{shown(total.value)}{interval}."
    elif reading.in_percent:
        what = response if record.events is None else "the time to the event"
        size = shown(total.value) if total.value > 0 else "none"
        text = f"{subject.capitalize()} explain{ending} {size} of the variation in {what}"
        text += f" that “{reading.held_fixed[0]}” leaves{interval}." if record.offset else f"{interval}."
    else:
        text = f"The model of {response} scores {shown(total.value)} in {reading.measure}{interval}. "
        text += "Higher is better."
    if reading.has_baseline:
        start = "With the controls alone" if record.controls else "With no predictor"
        added = reading.number(sum(map(reading.value, reading.order)))
        raw = ", counting what they gain by chance" if reading.corrected and record.controls else ""
        text += f" {start} the figure is {shown(record.baseline)}{raw}. The predictors add {added}."
    elif not reading.held_fixed:
        text += f" Here 0 means no better than {reading.without_predictors}"
        text += ", and 100% means a perfect prediction." if reading.in_percent else "."
    is_low = reading.in_percent and reading.surely_explains and 0 < total.value < _LOW
    if is_low and not family_of(record.family).is_normal:
        text += " Even a useful model scores low where each row's outcome is mostly luck."
    return text


def _caveat(reading: PlainReading) -> str:
    """What weakens all the figures. The notes under the main table give the reasons in full."""
    if reading.uncorrected:
        return "These values are raw: they include what each predictor gains by chance."
    if reading.withheld:
        return "These figures have no intervals, and the notes under the main table say why."
    if reading.shares_withheld and len(reading.noisy) < len(reading.rows):
        return "The predictors together may add nothing, so read what follows with care."
    return ""


def groups(reading: PlainReading) -> str:
    """What the first few groups add, and which of them are not shown to add anything."""
    rows, sure, unsure = ranking.ordered_groups(reading.record), [], []
    as_share = reading.has_shares and reading.shares_withheld is None
    for name, row in list(rows.items())[:_MOST_GROUPS]:
        figures = Figures.of_group(row)
        called = f"“{reading.name(name) if row.players == [name] else plain(name)}”"
        # Only on held-out rows can one player undo the sure gain of another.
        is_undone = reading.held_out and len(row.players) > 1 and row.lower is not None and row.lower <= 0
        if figures.value <= 0 or is_undone or ranking.is_noise(reading.record, row.players):
            unsure.append(called)
        elif as_share:
            sure.append((called, whole_percent(figures.share)))
        else:
            sure.append(
                (called, reading.number(figures.value) + _with_interval(reading, figures) * (not sure))
            )
    clauses = []
    if sure:
        (name, amount), *others = sure
        if as_share:
            lead = f"{name} accounts for {amount} of what the predictors explain"
        else:
            lead = f"{name} cuts the error by {amount}" if reading.held_out else f"{name} adds {amount}"
        link = "for " if as_share else "by " if reading.held_out else ""
        clauses.append(joined([lead, *(f"{name} {link}{amount}" for name, amount in others)]))
    if unsure:
        clauses.append(
            f"{joined(unsure)} {'is' if len(unsure) == 1 else 'are'} not shown to {reading.matters}"
        )
    return f"Taken as groups, {', while '.join(clauses)}." if clauses else ""


def parts(reading: PlainReading) -> str:
    """Who leads in each part of a hurdle."""
    questions = {
        "zero": f"whether “{reading.response}” is above 0 at all",
        "positive": "how large it then is",
    }
    found = []
    for name, part in reading.parts.items():
        best = order_sentences.standing_out(part)
        lead = f"{part.named(best)} has the largest value" if best else "no predictor is known to stand out"
        found.append(f"For {questions[name]}, {lead}.")
    return " ".join(found)


def _effects(reading: SensitivityReading) -> Iterator[str]:
    rows, order = reading.rows, reading.order
    first, *others = order[:_LEADERS]
    following = [f"“{reading.name(name)}” ({whole_percent(rows[name].shapley)})" for name in others]
    yield (
        f"“{reading.name(first)}” accounts for {whole_percent(rows[first].shapley)} of the variance of "
        + reading.response
        + (f", followed by {joined(following)}." if following else ".")
    )
    uppers = {name: upper for name in order if (upper := rows[name].upper) is not None}
    lower = rows[first].lower
    if others and lower is not None and len(uppers) == len(order):
        rivals = [name for name in order[1:] if uppers[name] >= lower]
        yield (
            f"Its interval overlaps that of {reading.named(rivals, 4)}, so its lead is not sure."
            if rivals
            else "Its interval lies above all the others, so its lead is sure."
        )
    if small := [name for name, upper in uppers.items() if upper < 0.01]:
        yield f"{reading.named(small)} {'accounts' if len(small) == 1 else 'each account'} for less than 1%."
    if (r2 := reading.record.r2) is not None:
        yield f"The shares are those of a surrogate, whose cross-validated R² is {r2:.3f}."
