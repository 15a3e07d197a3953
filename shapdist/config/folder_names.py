"""Names for the folders of an experiment's analyses, which are safe on every system and in every URL."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_MOST_BYTES = 80
# A full stop stays only within a number, so no folder is hidden, leads upwards or has the name of a file.
_UNSAFE = re.compile(r"(?:[^\w.-]|(?<!\d)\.|\.(?!\d))+")
# The folder of a run's earlier results, and what Windows keeps for its devices.
_RESERVED = re.compile(r"earlier|con|prn|aux|nul|(com|lpt)\d(\..*)?", re.IGNORECASE)


def folder_names(parts: Sequence[Sequence[str]]) -> list[str]:
    """A name for each list of words, such as frequency-theft. Names that would clash end in a digest."""
    plain = ["-".join(map(_safe, words)).strip("_-") for words in parts]
    # Some file systems take no heed of letter case.
    uses = Counter(name.casefold() for name in plain)

    def is_free(name: str) -> bool:
        is_short = 0 < len(name.encode()) <= _MOST_BYTES
        return is_short and uses[name.casefold()] == 1 and not _RESERVED.fullmatch(name)

    return [name if is_free(name) else _marked(name, words) for name, words in zip(plain, parts, strict=True)]


def _safe(word: str) -> str:
    return _UNSAFE.sub("_", unicodedata.normalize("NFKC", word)).strip("_")


def _marked(name: str, words: Sequence[str]) -> str:
    digest = hashlib.sha256(ascii(list(words)).encode()).hexdigest()[:10]
    start = name.encode()[: _MOST_BYTES - len(digest) - 1].decode(errors="ignore").replace(".", "_")
    return f"{start}-{digest}".lstrip("-")
