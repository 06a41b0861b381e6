"""The `foretaste` command.

Each command is the function `NAME` in the module `NAME`, listed in `app.COMMANDS`. Modules here
import NumPy, Polars and Numba lazily, so that `--help` is quick and `--threads` comes in time.
"""

import gc
import os
import sys
from collections.abc import Sequence

from foretaste.errors import ForetasteError
lazy from foretaste.cli import app  # so that Ctrl-C during the import is caught
lazy from foretaste.cli.output import terminal

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141
# Importing and compiling make many objects that last, so collect less often than Python would.
YOUNG_OBJECTS = 100_000


def main(args: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if is_whole_process := args is None:
        gc.set_threshold(YOUNG_OBJECTS)
    try:
        return _reporting_errors(list(sys.argv[1:] if args is None else args))
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return PIPE_CLOSED
    finally:
        if is_whole_process:
            gc.freeze()  # spares Python a last collection as it exits


def _reporting_errors(args: list[str]) -> int:
    try:
        with terminal.warnings_as_notices():
            app.run(args)
        sys.stdout.flush()
    except ForetasteError as error:
        terminal.fail(*error.args)
        return BAD_INPUT
    except UnicodeEncodeError as error:
        terminal.fail(f"{error.object[:60]!r} is not UTF-8 text. Check the terminal's encoding.")
        return BAD_INPUT
    except MemoryError:
        terminal.fail("There is not enough memory for this.")
        return 1
    except BrokenPipeError:
        raise
    except OSError as error:
        terminal.fail(f"{error.filename or 'Cannot finish'}: {error.strerror or error}.")
        _discard_output()
        return 1
    return 0


def _discard_output() -> None:
    """Python flushes standard output as it exits, which would fail again, and loudly."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
