"""Finding the runs of one analysis on other days."""

import datetime as dt
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from shapdist.cached import cached_property
from shapdist.config.dates import DATE_PLACEHOLDER, dated
from shapdist.engine.directory import Directory
from shapdist.engine.faults import RunError, SetupError
from shapdist.results.experiment import read_experiment
from shapdist.results.folder import EARLIER
from shapdist.results.manifest import MANIFEST, FinishedManifest, read_json, read_manifest
from shapdist.results.stored import RESULT
from shapdist.schema.kinds import AnyResult, parse

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
# A folder that is named for a day, a month or the like, and not for an analysis.
_DATED = re.compile(r"[\d_.-]+")
_ANY = "\0"


@dataclass(frozen=True)
class DatedRun:
    """The folder of a day's run, which is read when it is first needed."""

    day: dt.date
    directory: Directory

    @cached_property
    def manifest(self) -> FinishedManifest | None:
        """None where the folder holds no finished run."""
        return _finished(self.directory)

    @cached_property
    def record(self) -> AnyResult | None:
        """Its result, or None where it is unfinished or damaged."""
        try:
            document = self.manifest and read_json(self.directory, RESULT)
            return parse(document) if document else None
        except RunError:
            raise
        except Exception:  # A damaged file can fail in any way, and is no reason to give up the other runs.
            return None


def _finished(directory: Directory) -> FinishedManifest | None:
    try:
        manifest = read_manifest(directory)
    except SetupError:
        return None
    return manifest if isinstance(manifest, FinishedManifest) else None


def _days_of(name: str, directory: Directory) -> Iterator[dt.date]:
    """The day in a folder's name, and then the one in its manifest."""
    if found := _DAY.search(name):
        with suppress(ValueError):
            yield dt.date.fromisoformat(found[0])
    if manifest := _finished(directory):
        with suppress(ValueError):
            yield dt.date.fromisoformat(manifest.date)


def runs_of(outputs: str) -> list[DatedRun]:
    """The folders that ``outputs`` gives for some day, by their days. None if it has no placeholder."""
    pattern = DATE_PLACEHOLDER.sub(lambda found: "/".join(_ANY * (found[0].count("/") + 1)), outputs)
    if _ANY not in pattern:
        return []
    start = pattern.rfind("/", 0, pattern.index(_ANY)) + 1
    root, paths = Directory(pattern[:start] or "."), [""]
    for piece in pattern[start:].rstrip("/").split("/"):
        fits = re.compile(".+".join(map(re.escape, piece.split(_ANY)))).fullmatch
        paths = [
            f"{path}{name}/"
            for path in paths
            for name in (filter(fits, root.names(path)) if _ANY in piece else [piece])
        ]
    runs = []
    for path in paths:
        url = pattern[:start] + path.rstrip("/")
        # A copy under another name, such as 2030-01-31-old, is not a run of the series.
        days = (day for day in _days_of(path, Directory(url)) if dated(outputs, day).rstrip("/") == url)
        if day := next(days, None):
            runs.append(DatedRun(day, Directory(url)))
    return sorted(runs, key=lambda run: run.day)


def moved_aside(directory: Directory) -> list[DatedRun]:
    """The finished runs in a run's earlier/, the oldest first."""
    folders = [directory / EARLIER / name for name in directory.names(EARLIER)]
    return [DatedRun(day, folder) for folder in folders if (day := next(_days_of("", folder), None))]


def runs_before(outputs: str, day: dt.date) -> list[DatedRun]:
    """What the run of that day may be compared with. The last that can be read is the run before it."""
    own = Directory(dated(outputs, day))
    others = [run for run in runs_of(outputs) if run.day < day and run.directory.url != own.url]
    aside = moved_aside(own)
    if not others:
        return aside
    # A day that is run again is compared with the day before, and not with its own first attempt.
    earlier = sorted([*others, *(run for run in aside if run.day < day)], key=lambda run: run.day)
    return [*(run for run in aside if run.day >= day), *earlier]


@dataclass(frozen=True)
class Found:
    """The finished runs in a folder.

    Attributes
    ----------
    series : by the name of the analysis or the config, its runs from the earliest on.
    of_experiment : the names of those that are an experiment's analyses.
    analyses : by day, the names of the analyses that the experiment had.
    unread : the folders of runs that are unfinished or damaged.
    """

    series: dict[str, list[DatedRun]]
    of_experiment: set[str]
    analyses: dict[dt.date, list[str]]
    unread: list[str]


def runs_in(directory: Directory) -> Found:
    """The runs at DAY/ or DAY/ANALYSIS/ in a folder; or the folder's own run, and those in its earlier/."""
    if manifest := _finished(directory):
        runs = [*moved_aside(directory), DatedRun(next(_days_of("", directory)), directory)]
        return Found({manifest.name: [run for run in runs if run.record]}, set(), {}, [])
    found, by_day = Found({}, set(), {}, []), []
    for path in _run_paths(directory):
        day = next(_days_of(path.partition("/")[0], directory / path), None)
        run = DatedRun(day, directory / path) if day else None
        if not (run and run.manifest and run.record):
            found.unread.append(path)
            continue
        if _DATED.fullmatch(path):
            by_day.append((run.day, run.manifest.name, run))
            continue
        of_day, _, analysis = path.partition("/")
        if analysis and not found.analyses.get(run.day):
            found.analyses[run.day] = _analyses_in(directory / of_day)
        # A grid of years gives its analyses names that look like those of days.
        if analysis and (analysis in found.analyses[run.day] or not _DATED.fullmatch(analysis)):
            found.of_experiment.add(analysis)
        found.series.setdefault(
            analysis if analysis in found.of_experiment else run.manifest.name, []
        ).append(run)
    if by_day:
        # These are one series, as they are to each run, even if their config has been renamed.
        _, name, _ = max(by_day, key=lambda each: each[0])
        found.series.setdefault(name, []).extend(run for _, _, run in by_day)
    for runs in found.series.values():
        runs.sort(key=lambda run: run.day)
    return found


def _analyses_in(directory: Directory) -> list[str]:
    """The analyses of a day's experiment. Other configs may share a day's folder, and each is alone."""
    with suppress(SetupError):
        if manifest := read_experiment(directory):
            return [member.name for member in manifest.analyses]
    return []


def _run_paths(directory: Directory) -> Iterator[str]:
    for name in directory.names(""):
        within = directory.names(name)
        if MANIFEST in within:
            yield name
        else:
            yield from (f"{name}/{each}" for each in within if directory.exists(f"{name}/{each}/{MANIFEST}"))
