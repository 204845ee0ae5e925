"""Exit code 1 means that nothing changed, so a command's last commit, or its output file, settles its code.

The command line reads this after whatever follows: a failure to print, a failure to tidy up, or Ctrl-C.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Set from just before the commit, since Ctrl-C could not tell us whether it was in time.
settled_code: ContextVar[int | None] = ContextVar("settled_code", default=None)


@contextmanager
def settling(exit_code: int) -> Iterator[None]:
    """Wraps the commit after which the command ends with `exit_code`, unless that commit fails."""
    before = settled_code.set(exit_code)
    try:
        yield
    except BaseException:
        settled_code.reset(before)
        raise
