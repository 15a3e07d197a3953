"""Results on standard output."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Literal

from shapdist.config.wording import counted, listed, once_each, without_credentials

if TYPE_CHECKING:
    from rich.console import RenderableType

    from shapdist.analysis.quote import Quote
    from shapdist.monitoring.changes import Changes
    from shapdist.results.experiment import Experiment
    from shapdist.results.result import Result

Format = Literal["table", "json", "markdown", "latex"]
# The exit status under --alarm, where there is one.
ALARM_STATUS = 3


def show(renderable: "RenderableType") -> None:
    from rich.console import Console

    # Users' names may look like rich's markup.
    Console(markup=False, highlight=False, emoji=False).print(renderable)


def show_json(document: Mapping[str, object]) -> None:
    print(json.dumps(document, indent=1))


def show_result(result: "Result | Experiment", form: Format) -> None:
    if form == "json":
        show_json(result.to_dict())
    elif form == "table":
        show(result)
    else:
        print(result.to_markdown() if form == "markdown" else result.to_latex())


def show_changes(by_analysis: Mapping[str, "Changes | None"]) -> None:
    """What each run says of earlier ones. A single run has no name."""
    for name, changes in by_analysis.items():
        if changes:
            print(f"\n{name}{': ' if name else ''}{changes!r}")


def show_quote(quote: "Quote", output: str) -> None:
    from rich.filesize import decimal as size
    from rich.table import Table

    about = "at least" if quote.at_least else "about"
    table = Table.grid(padding=(0, 2))
    for row in {
        "rows": f"{quote.rows:,}",
        "route": f"partitioned: the workers read {counted(quote.partitions, 'partition')} in each pass"
        if quote.partitions
        else "memory: each process holds all rows",
        "players": f"{len(quote.players)}: {listed(quote.players)}",
        "subsets": f"{'at least ' * quote.at_least}{quote.subsets:,} ({quote.method}), "
        f"in {counted(quote.shards, 'shard')}",
        "time": f"{about} {_duration(quote.seconds)}, of which fitting takes "
        f"{_duration(quote.fitting_seconds)} on {counted(quote.cores, 'core')}",
        "memory": f"about {size(quote.memory_bytes)} here; a worker process takes "
        f"{size(quote.worker_memory_bytes)}",
        "disk": f"{about} {size(quote.disk_bytes)} of shards in {without_credentials(output)}",
    }.items():
        table.add_row(*row)
    show(table)
    for warning in quote.warnings:
        show(f"Warning: {warning}")


def show_quotes(quotes: Mapping[str, "Quote"], output: str, *, as_json: bool) -> None:
    """A line for each analysis of an experiment, and what they take together."""
    from rich.filesize import decimal as size

    from shapdist.analysis.quote import seconds_together
    from shapdist.report.table import Table
    from shapdist.report.terminal import render_tables

    seconds = seconds_together(quotes.values())
    memory = max(quote.memory_bytes for quote in quotes.values())
    disk = sum(quote.disk_bytes for quote in quotes.values())
    if as_json:
        analyses = {name: asdict(quote) for name, quote in quotes.items()}
        show_json({"seconds": seconds, "memory_bytes": memory, "disk_bytes": disk, "analyses": analyses})
        return
    rows = [
        [
            name,
            f"{quote.rows:,}",
            str(len(quote.players)),
            f"{'≥ ' * quote.at_least}{quote.subsets:,}",
            f"{quote.method}{', partitioned' * bool(quote.partitions)}",
            _duration(quote.fitting_seconds),
        ]
        for name, quote in quotes.items()
    ]
    about = "at least" if any(quote.at_least for quote in quotes.values()) else "about"
    together = (
        f"Together they take {about} {_duration(seconds)}, about {size(memory)} of memory here, and {about} "
        f"{size(disk)} of shards in {without_credentials(output)}."
    )
    header = ["analysis", "rows", "players", "subsets", "method", "fitting"]
    warnings = once_each({name: quote.warnings for name, quote in quotes.items()})
    show(render_tables([Table("The experiment's analyses", header, rows, [together], words={4})], warnings))


def _duration(seconds: float) -> str:
    if seconds < 120:
        return "under 1 s" if seconds < 1 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
