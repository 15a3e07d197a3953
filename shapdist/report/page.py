"""The report: one HTML page that needs no network and no script."""

from collections.abc import Iterator

from shapdist.config.wording import counted
from shapdist.report import audit, driver_sections, gap_sections, value_sections
from shapdist.report.audit import Provenance
from shapdist.report.credibility_section import credibility_sections
from shapdist.report.decision_sections import search_sections, validation_sections
from shapdist.report.fit_section import fit_sections
from shapdist.report.gap_reading import gap_reading
from shapdist.report.glossary import glossary
from shapdist.report.html import Section, template
from shapdist.report.plain_reading import PlainReading, in_plain_words
from shapdist.report.reading import AnyReading, FunctionReading, ModelReading, SensitivityReading, reading_of
from shapdist.report.segment_section import segment_section
from shapdist.report.sentences import findings
from shapdist.report.text import plain
from shapdist.schema.kinds import AnyResult


def report_html(record: AnyResult, provenance: Provenance | None = None) -> str:
    """The page of a result. ``provenance`` adds what only a stored run knows."""
    reading, provenance = in_plain_words(reading_of(record)), provenance or Provenance()
    return template("page.html").render(
        heading=_heading(reading),
        about=" · ".join(_about(reading, provenance)),
        answer=findings(reading),
        sections=list(_sections(reading)),
        warnings=reading.warnings,
        facts=audit.facts(reading, provenance),
        config=audit.config_text(provenance),
    )


def _heading(reading: AnyReading) -> str:
    if gap := gap_reading(reading):
        return gap_sections.heading(gap)
    if isinstance(reading, FunctionReading):
        return "What does each player contribute?"
    # A survey's label is a question of its own.
    response = f"“{reading.response}”" if reading.response.endswith(("?", ".")) else reading.response
    if not isinstance(reading, PlainReading):
        return f"What drives the variance of {response}?"
    if reading.record.events is not None:
        response = f"the time to “{plain(reading.record.event_term or 'the event')}”"
    beyond = f", beyond {reading.fixed_briefly}" if reading.held_fixed else ""
    return f"What accounts for {response}{beyond}?"


def _about(reading: AnyReading, provenance: Provenance) -> Iterator[str]:
    yield from filter(None, (provenance.name, provenance.date))
    if isinstance(reading, ModelReading):
        record = reading.record
        if record.part is not None:
            yield f"{record.part} part"
        if record.segment is not None:
            yield f"{record.by} = {record.segment}"
        if record.rows is not None:
            yield counted(record.rows) + (f" where {record.filter}" if record.filter else "")
    yield counted(len(reading.rows), reading.noun)


def _sections(reading: AnyReading) -> Iterator[Section]:
    if gap := gap_reading(reading):
        yield from gap_sections.sections(gap)
        return
    if isinstance(reading, SensitivityReading):
        yield from value_sections.input_sections(reading)
        return
    yield value_sections.values_section(reading)
    yield from value_sections.group_sections(reading)
    if isinstance(reading, PlainReading):
        yield from _model_sections(reading)
    else:
        yield from value_sections.dominance_sections(reading)


def _model_sections(reading: PlainReading) -> Iterator[Section]:
    """First what a reader decides by, and then what a specialist checks."""
    if reading.segments:
        yield segment_section(reading)
    yield from value_sections.part_sections(reading)
    yield from driver_sections.effect_sections(reading)
    yield from validation_sections(reading)
    yield from credibility_sections(reading)
    yield from search_sections(reading)
    yield from fit_sections(reading)
    yield from value_sections.certainty_sections(reading)
    yield from value_sections.dominance_sections(reading)
    yield from driver_sections.specialist_sections(reading)
    yield glossary(reading)
