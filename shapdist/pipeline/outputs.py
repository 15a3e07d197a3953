"""Writing a result's files into its run's folder."""

from typing import Any

from shapdist.results.folder import RunFolder
from shapdist.results.result import Result
from shapdist.results.stored import IMPORTANCE, RESULT, result_files

REPORT = "report.html"
FILES = (REPORT, IMPORTANCE, RESULT)


def write_outputs(folder: RunFolder, result: Result, changes: dict[str, Any]) -> None:
    """The manifest takes its `changes` last, so that a run counts as finished only with all its files."""
    for name, content in result_files(result).items():
        folder.write(name, content)
    folder.record(**changes)
