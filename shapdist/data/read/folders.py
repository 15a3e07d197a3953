"""Which of a folder's files are its data."""

import json
import posixpath
import re
from collections.abc import Sequence

from shapdist.config.wording import listed, quoted
from shapdist.data.read.formats import HEAD_BYTES, PARQUET_SUFFIXES, format_of
from shapdist.data.read.storage import Entry, Storage
from shapdist.errors import InputError

# A table's log says which of its files count. These are the marks of one, as paths within its folder.
_TABLES = {
    "a Delta table": r"_delta_log(/|$)",
    "a Hudi table": r"\.hoodie(/|$|_partition_metadata)",
    "an Iceberg table": r"metadata/[^/]*\.metadata\.json",
    "a Paimon table": r"snapshot/snapshot-\d",
    "a transactional Hive table": r"(delete_)?delta_\d{7}_\d{7}",
    "the output of a Spark stream": r"_spark_metadata(/|$)",
}
_FOR_DELTA = "Give the table's own folder as data: {delta: PATH}, or with --delta."
_TABLE = re.compile("|".join(f"(?:^|/)(?:{mark})" for mark in _TABLES.values()))
_STAGING = re.compile(r"(.*/|)(?:_temporary|__magic[^/]*|\.spark-staging[^/]*|\.hive-staging[^/]*)(?:/.*)?")
_UNFINISHED = re.compile(r"\.(tmp|temp|part|partial|inprogress|crdownload|_copying_)$", re.IGNORECASE)
_COPY = re.compile(r"(\.(bak|backup|old|orig)|~)$", re.IGNORECASE)
_PART = re.compile(r"(part-\d|\d{6}_\d)(?!.*\.(crc|md5|sha\d*)$)")


def refuse_table_above(storage: Storage) -> None:
    """Refuse a folder inside a Delta, Iceberg or similar table, which keeps old and unfinished files."""
    folder = storage.path.rstrip("/")
    while "=" in (name := posixpath.basename(folder)) or name == "data":
        folder = posixpath.dirname(folder)
        names = storage.names(folder)
        if "metadata" in names:
            names += [f"metadata/{name}" for name in storage.names(f"{folder}/metadata")]
        if name == "data":
            # Any folder may have this name. Of the tables, only Iceberg keeps its files in one.
            names = [name for name in names if name.startswith("metadata/")]
        _refuse_marks(names, "is part of")


def data_files(storage: Storage) -> tuple[list[Entry], list[str]]:
    """The folder's Parquet files, and the names of other files that a user might take for data."""
    root = storage.path.rstrip("/") + "/"
    entries = {entry.path.removeprefix(root): entry for entry in storage.entries()}
    _refuse_marks(list(entries), "is")
    results = tuple(path for name in entries for path in _run_entries(storage, name, entries[name]))
    files, others = [], []
    for name, entry in entries.items():
        # Writers keep their logs under names like these.
        is_hidden = any(part.startswith(("_", ".")) and "=" not in part for part in name.split("/"))
        if is_hidden or entry.is_folder or f"{name}/".startswith(results):
            continue
        if name.lower().endswith(PARQUET_SUFFIXES):
            files.append(entry)
        elif _UNFINISHED.search(name) and re.search(r"\.parquet|(^|/)part-", name):
            raise _unfinished(name)
        elif not entry.size:
            continue  # Hadoop and S3's console mark a folder with an empty file.
        elif not _COPY.search(name) and is_parquet(storage, entry):
            files.append(entry)
        elif not _COPY.search(name) and _PART.match(posixpath.basename(name)):
            raise InputError(f"holds the part {quoted(name)}, which is not Parquet. Export all as Parquet.")
        else:
            others.append(name)
    if not files:
        raise InputError("is a folder without Parquet files. Give the path of one data file.")
    return files, others


def passed_over(others: Sequence[str]) -> list[str]:
    """A warning that names the files that were not read, or none if there are no such files."""
    return [f"Only the folder's Parquet files were read, and not {listed(others, 4)}."] if others else []


def is_parquet(storage: Storage, entry: Entry) -> bool:
    return format_of(storage.read(entry.path, 0, min(entry.size, HEAD_BYTES))) == "parquet"


def _refuse_marks(names: list[str], verb: str) -> None:
    present = set(names)
    for name in names:
        if _TABLE.search(name):
            kind = next(kind for kind, mark in _TABLES.items() if re.search(mark, name))
            fix = _FOR_DELTA if "Delta" in kind else "Export it as plain Parquet."
            raise InputError(f"{verb} {kind}, whose files include old or unfinished versions. {fix}")
        if (staging := _STAGING.fullmatch(name)) and f"{staging[1]}_SUCCESS" not in present:
            raise _unfinished(name)
        # Databricks marks the start and the end of each write.
        if "/_started_" in f"/{name}" and name.replace("_started_", "_committed_") not in present:
            raise _unfinished(name)


def _unfinished(name: str) -> InputError:
    return InputError(
        f"is not finished: its writer has left {quoted(name)}. Wait until the writer is done; if it has "
        "failed, write the data again."
    )


def _run_entries(storage: Storage, name: str, entry: Entry) -> list[str]:
    """If this is the manifest of a run, the files and folders of that run, each with a closing slash."""
    if posixpath.basename(name) != "manifest.json" or entry.is_folder:
        return []
    try:
        manifest = json.loads(storage.read(entry.path, 0, entry.size))
        own = ["manifest.json", "earlier", *manifest["entries"]] if "fingerprint" in manifest else []
    except (ValueError, KeyError, TypeError):
        return []
    return [f"{name.removesuffix('manifest.json')}{path}/" for path in own]
