"""The one decorator that compiles kernels, and the cache that makes it happen once."""

import hashlib
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

log = logging.getLogger(__name__)


def _cache_folder() -> str | None:
    """A writable folder named by all kernel sources: numba alone misses edits to a callee's file."""
    package = Path(__file__).parents[1]
    texts = (path.read_bytes() for path in sorted(package.rglob("*.py")))
    sources = (
        b"".join(text for text in texts if b"@kernel" in text) + (package / "core/frequency.py").read_bytes()
    )
    folder = platformdirs.user_cache_path("forecastai") / hashlib.sha256(sources).hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


_CACHE = _cache_folder()


class _Announcer(event.Listener):
    """Explains the pause the first time that one of our kernels compiles."""

    announced = False

    def on_start(self, event: Any) -> None:
        if not self.announced and event.data["dispatcher"].py_func.__module__.startswith("forecastai."):
            self.announced = True
            when = "once for each method" if _CACHE else "on every run, as the cache folder is not writable"
            log.info("Compiling kernels for this machine. This happens %s.", when)

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel(function: F) -> F:
    """Compile `function` on first use, to run without the GIL and with IEEE arithmetic."""
    # numba reads its cache setting while decorating. The caller's own setting is put back.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE
    try:
        compile_lazily = numba.njit(
            nogil=True, cache=_CACHE is not None, error_model="numpy", no_cfunc_wrapper=True
        )
        return cast(F, compile_lazily(function))
    finally:
        numba.config.CACHE_DIR = theirs
