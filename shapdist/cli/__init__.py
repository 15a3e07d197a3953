"""The command line. Each command imports what it needs, so that --help loads no numerical library."""

import gc
import os
import signal
import sys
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
    *(stored.report, stored.compare, stored.verify),
)
for _place, _command in enumerate(_COMMANDS):
    app.command(_command, sort_key=_place)


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status: 0 when done, 2 for wrong input, 1 for anything else, and 130 after Ctrl-C."""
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
