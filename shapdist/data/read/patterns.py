"""Names in which * stands for any characters, and ? for one."""

import fnmatch
import re
from collections.abc import Sequence

from shapdist.data.read.reader import tidy


def matching(pattern: str, names: Sequence[str]) -> list[int]:
    """The positions of the names that match, in any letter case. An empty name never does."""
    # A bracket is part of a name, as in "q1[a]", and opens no set of characters.
    rule = re.compile(fnmatch.translate(tidy(pattern).replace("[", "[[]")), re.IGNORECASE)
    return [position for position, name in enumerate(names) if name and rule.match(name)]
