"""What an auditor needs to know of a run."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PureWindowsPath

from shapdist import __version__
from shapdist.config.wording import counted
from shapdist.report import gap_sentences
from shapdist.report.gap_reading import gap_reading
from shapdist.report.naming import rows_line
from shapdist.report.reading import AnyReading, FunctionReading, GameReading, ModelReading, SensitivityReading
from shapdist.report.specification import MODEL_KEYS, specification
from shapdist.report.text import figure, joined, plain
from shapdist.schema.model import ModelResult

_CONCLUSIONS = {
    "ranks": "rank the players",
    "shares": "read the values as shares of the fit",
    "absolute importance": "read a value as a fraction of all there is to explain",
}
_ESTIMATORS = {
    "exhaustive": "Every subset of the inputs, at quasi-random points",
    "permutation": "Sampled orderings of the inputs, at quasi-random points",
    "max_order": "Interactions up to a fixed order, at quasi-random points",
    "surrogate": "From the coefficients of a surrogate fitted to the runs",
}
_DATA = (".data", ".sensitivity.surrogate.data")
_FILES = (
    ".sensitivity.model",
    ".sensitivity.files",
    *(f"{at}.{key}" for at in _DATA for key in ("path", "delta")),
)
_PRIVATE = (".output", ".dask", ".sensitivity.import_path", *(f"{at}.database" for at in _DATA))


@dataclass(frozen=True)
class Provenance:
    """What a stored run knows of how its result came about.

    ``config`` holds, as JSON, those of its config's keys that differ from their defaults.
    """

    name: str | None = None
    date: str | None = None
    fingerprint: str | None = None
    versions: Mapping[str, str] = field(default_factory=lambda: {"shapdist": __version__})
    config: Mapping[str, object] | None = None


def facts(reading: AnyReading, provenance: Provenance) -> list[tuple[str, str]]:
    """The audit's lines, each as a heading and its text."""
    if isinstance(reading, SensitivityReading):
        found = list(_of_effects(reading))
    elif isinstance(reading, FunctionReading):
        found = [("Method", _method(reading, "value"))]
    else:
        found = list(_of_model(reading))
    if provenance.date:
        found.append(("Date", provenance.date))
    if provenance.fingerprint:
        found.append(("Fingerprint", f"{provenance.fingerprint}, of the analysed data and the model"))
    versions = ", ".join(f"{name} {version}" for name, version in provenance.versions.items())
    return [*found, ("Versions", versions)]


def config_text(provenance: Provenance) -> str:
    """The run's config, less empty keys and, as the page is mailed, folders and hosts."""
    if provenance.config is None:
        return ""
    from ruamel.yaml import YAML

    writer, text = YAML(), io.StringIO()
    writer.default_flow_style, writer.width = None, 1 << 20
    # A key that is null, and not by default, was switched off.
    keys = {key: False if value is None else value for key, value in provenance.config.items()}
    writer.dump(_shown(keys), text)
    return "\n".join(map(plain, text.getvalue().splitlines()))


def _shown(value: object, place: str = "") -> object:
    if isinstance(value, Mapping):
        return {
            key: _shown(item, f"{place}.{key}")
            for key, item in value.items()
            if item not in (None, [], {}) and f"{place}.{key}" not in _PRIVATE
        }
    if isinstance(value, list):
        return [_shown(item, place) for item in value]
    # A Windows path parts at either slash.
    return PureWindowsPath(str(value)).name if place in _FILES else value


def _of_model(reading: ModelReading) -> Iterator[tuple[str, str]]:
    record = reading.record
    yield "Measure", _measure(reading)
    for name, model in reading.fitted_models().items():
        yield f"Model, {name}" if name else "Model", _model(model.record)
    yield from ((MODEL_KEYS[key].capitalize(), plain(text)) for key, text in specification(record).items())
    if record.terms:
        terms = [f"{name}: {' + '.join(own)}" for name, own in record.terms.items()]
        yield "Players' terms", plain("; ".join(terms))
    yield "Rows", rows_line(record) or "Not known: the input is a covariance matrix."
    yield "Method", _method(reading, "fit")
    yield "Intervals", _intervals(reading)


def _method(reading: GameReading, unit: str) -> str:
    record = reading.record
    if record.method == "exact":
        return f"Exact: every subset of the players, {counted(record.fits, unit)}."
    return (
        f"Sampled: {record.orderings:,} orderings of the players, {counted(record.fits, unit)}. "
        f"The largest sampling error of a Shapley value is {reading.sampling_error:.2g}."
    )


def _measure(reading: ModelReading) -> str:
    if gap := gap_reading(reading):
        return gap_sentences.measure(gap)
    properties, zeta = reading.record.measure_properties, reading.record.zeta
    sentences = [
        f"{reading.measure[0].upper()}{reading.measure[1:]}.",
        "A player never lowers it."
        if properties.monotone
        else "A player can lower it, so values may be negative.",
        "It starts at 0 for the null model." if properties.lower_bound else "It has no lower bound of 0.",
        "A perfect fit scores 1." if properties.upper_bound else "It is not scaled to the best possible fit.",
    ]
    sentences.append(f"You may {joined([_CONCLUSIONS[name] for name in reading.allows])}.")
    if barred := [text for name, text in _CONCLUSIONS.items() if name not in reading.allows]:
        sentences.append(f"You may not {', or '.join(barred)}.")
    if zeta is not None:
        sentences.append(f"On these data a perfect fit would score {figure(zeta)}.")
    return " ".join([*sentences, "The values describe this model's fit, and say nothing of cause."])


def _model(record: ModelResult) -> str:
    about = [record.family]
    if record.link:
        about.append(f"{record.link} link")
    about += [f"{name} {figure(value)}" for name, value in record.nuisance.items()]
    about += [
        f"variance of {plain(term)} {figure(value)}" for term, value in (record.variances or {}).items()
    ]
    if record.event is not None:
        about.append(f"of the event “{plain(record.event)}”")
    text = f"{', '.join(about)}."
    where = " on the test rows" if record.measure == "heldout_kl" else ""
    for title, full, null in (
        ("Deviance", record.deviance, record.null_deviance),
        ("Log-likelihood", record.loglik, record.null_loglik),
    ):
        if full is not None and null is not None:
            text += f" {title}{where} {figure(full)}, against {figure(null)} for the null model."
    return text


def _intervals(reading: ModelReading) -> str:
    if gap := gap_reading(reading):
        return gap_sentences.intervals(gap)
    bootstrap = reading.bootstrap
    if not bootstrap or bootstrap.withheld:
        return " ".join(reading.withheld) or "None."
    sentences = [f"{100 * bootstrap.level:g}%, from {bootstrap.replicates:,} bootstrap replicates."]
    if bootstrap.refit:
        sentences.append("Every subset is refitted in each.")
    if reading.held_out:
        sentences.append("They are for the fit on held-out rows.")
    elif bootstrap.interval == "corrected":
        sentences.append("They are net of what each player gains by chance.")
    else:
        sentences.append("They are plain percentiles, which lie too high for a player of many columns.")
    if bootstrap.note:
        sentences.append(plain(bootstrap.note))
    return " ".join([*sentences, *reading.withheld])


def _of_effects(reading: SensitivityReading) -> Iterator[tuple[str, str]]:
    record = reading.record
    yield (
        "Measure",
        f"Shares of the output's variance, which is {figure(record.variance)}. Shapley effects add up "
        "to 1, even where inputs depend on one another; Sobol indices need not.",
    )
    yield "Method", f"{_ESTIMATORS[record.method]}: {counted(record.evaluations, 'evaluation')}."
    if record.max_order is not None:
        yield (
            "Order",
            f"Up to {record.max_order}, which holds {record.explained:.1%} of the variance.",
        )
    if record.r2 is not None:
        dropped = counted(record.rows_dropped or 0, "run")
        yield "Surrogate", f"Cross-validated R² {record.r2:.3f}; {dropped} dropped for missing values."
    how = "resampling the runs" if record.method == "surrogate" else "independent repeats of the sampling"
    yield "Intervals", f"{100 * reading.level:g}%, from {how}."
