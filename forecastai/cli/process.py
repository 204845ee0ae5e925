"""Settings for a process that is ours alone. The Python API leaves its host's as they are."""

import atexit
import gc
import logging
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn
lazy import ctypes

from forecastai.core.ending import settled_code

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h

_exit_codes: list[int] = []  # the one given to `end`


def set_up() -> None:
    atexit.register(_leave)  # before any library's own, and so run after them
    signal.signal(signal.SIGTERM, _interrupt)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as it is for a shell's background job
        signal.signal(signal.SIGINT, _interrupt)
    # Python has None for a closed stream. Results must then fail to print, while remarks may vanish.
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    log = logging.getLogger("forecastai")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    logging.getLogger("psycopg").setLevel(logging.ERROR)  # it warns of errors that we are about to report

    # We use no BLAS threads, and starting them costs more than a small job does.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many long-lived objects, and looking for garbage among them is a fifth of start-up.
    gc.set_threshold(1_000_000)
    # Threads that read from the server need the GIL often and briefly. The default is 5 ms.
    sys.setswitchinterval(0.0005)
    if sys.platform == "linux":
        # Reuse one batch's memory for the next. Handing it back and faulting it in again is a tenth of a run.
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(M_MMAP_THRESHOLD, 16 << 20)
            mallopt(M_TRIM_THRESHOLD, 128 << 20)


def _interrupt(*_: object) -> None:
    """Unwind and roll back, unless it is too late for that."""
    if settled_code.get() is None:
        raise KeyboardInterrupt


def end(code: int) -> NoReturn:
    """Exit with `code`, which the interpreter would change after a signal or a failure to flush."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    _exit_codes.append(code)
    sys.exit(code)


def _leave() -> None:
    """Skip taking the interpreter apart, which takes 40 ms, unless a fault of ours is ending it."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    for code in _exit_codes:
        os._exit(code)
