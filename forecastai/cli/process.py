"""Settings for a process that is ours alone. The Python API leaves its host's as they are."""

import gc
import logging
import os
import signal
import sys

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def set_up() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind and roll back, as for Ctrl-C
    log = logging.getLogger("forecastai")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    logging.getLogger("psycopg").setLevel(logging.ERROR)  # it warns of errors that we are about to report

    # We use no BLAS threads, and starting them costs more than a small job does.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many long-lived objects, and looking for garbage among them is a fifth of start-up.
    gc.set_threshold(200_000)
    # Threads that read from the server need the GIL often and briefly. The default is 5 ms.
    sys.setswitchinterval(0.0005)
    if sys.platform == "linux":
        import ctypes

        # Reuse one batch's memory for the next. Handing it back and faulting it in again is a tenth of a run.
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(M_MMAP_THRESHOLD, 16 << 20)
            mallopt(M_TRIM_THRESHOLD, 128 << 20)
