"""The list of commands, and how a run ends."""

import logging
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError

from goeswith import __version__
from goeswith.core.errors import GoeswithError

# Each command's module under goeswith.cli. A module imports the library inside its commands, so that help is quick.
_COMMANDS = {
    "demo": "reporting",
    "report": "reporting",
    "discover": "reporting",
    "itemsets": "mining",
    "rules": "mining",
    "pairs": "counts",
    "dependence": "counts",
    "fit": "models",
    "recommend": "models",
    "predict": "models",
    "evaluate": "models",
    "tag": "tagging",
    "serve": "serving",
}
_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    app = App(name="goeswith", help="Find what goes with what, and check it on held-out data.", version=__version__)
    for position, (name, module) in enumerate(_COMMANDS.items()):
        app.command(f"goeswith.cli.{module}:{name}", name=name, sort_key=position)
    logger, handler = logging.getLogger("goeswith"), logging.StreamHandler(sys.stderr)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
        command(*bound.args, **bound.kwargs)
    except (GoeswithError, CycloptsError) as error:
        print(f"error: {error}", file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    finally:
        logger.removeHandler(handler)
    return 0
