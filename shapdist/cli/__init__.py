"""The command line. Each command imports what it needs, so that --help loads no numerical library."""

import codecs
import gc
import io
import os
import signal
import sys
import unicodedata
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from shapdist import __version__
from shapdist.cli import configs, quick, stored
from shapdist.config.wording import without_credentials
from shapdist.engine.faults import RunError
from shapdist.errors import InputError

app = App(
    name="shapdist",
    help="Which predictors account for a model's fit, and how sure is that?",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
_COMMANDS: tuple[Callable[..., int | None], ...] = (
    *(quick.analyze, quick.init),
    *(configs.plan, configs.run, configs.serve),
    *(stored.report, stored.compare, stored.history, stored.verify),
)
for _place, _command in enumerate(_COMMANDS):
    app.command(_command, sort_key=_place)

# One character for one, so that a table's columns stay in line.
_PLAIN_CHARACTERS = str.maketrans("†‡−–—×≥≤±“”‘’·▲▼", "+#---x><~\"\"''.^v")


def _in_plain_characters(error: UnicodeError) -> tuple[str, int]:
    """What stands for a character that the terminal's encoding lacks: R2 for R², or else its code."""
    assert isinstance(error, UnicodeEncodeError)
    plain = unicodedata.normalize("NFKC", error.object[error.start : error.end]).translate(_PLAIN_CHARACTERS)
    return plain.encode("ascii", "backslashreplace").decode(), error.end


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status: 0 when done, 2 for wrong input, 3 for an alarm, 130 after Ctrl-C, and else 1."""
    codecs.register_error("plain_characters", _in_plain_characters)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="plain_characters")
    try:
        return app(arguments, exit_on_error=False) or 0
    except CycloptsError:  # It has been printed.
        return 2
    except (InputError, RunError) as error:
        print(without_credentials(str(error)), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def program() -> int:
    """`main`, as all that its process does."""
    # The imports make a million objects and no garbage. Searching them would take a fifth of a short run.
    gc.set_threshold(50_000)
    try:
        return main()
    finally:
        gc.freeze()
