"""The decorators that compile kernels, and the cache that makes it happen once.

Only this module uses numba's internals, for which pyproject.toml bounds its version.
"""

import gc
import hashlib
import logging
import tempfile
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
from numba.core.typing.templates import infer_global

CACHE_FILES = "*.nb[ic]"  # numba's indexes and compiled code
COMPILING, LOCKED = "numba:compile", "numba:compiler_lock"

log = logging.getLogger(__name__)


def _cache_folder() -> Path | None:
    """A writable folder named by all kernel sources: numba alone misses edits to a callee's file.

    Damaged files are cleared out of it, since numba would fail on them for ever, or run their broken code.
    """
    package = Path(__file__).parents[1]
    texts = (path.read_bytes() for path in sorted(package.rglob("*.py")))
    sources = (
        b"".join(text for text in texts if b"@kernel" in text) + (package / "core/frequency.py").read_bytes()
    )
    folder = platformdirs.user_cache_path("forecastai") / hashlib.sha256(sources).hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        for path in folder.rglob(CACHE_FILES):
            if not _is_sealed(path):
                path.unlink(missing_ok=True)
    except OSError:
        return None
    return folder


def _seal_of(content: bytes) -> bytes:
    return b"crc32:%08x" % zlib.crc32(content)


def _is_sealed(path: Path) -> bool:
    """Whether a cache file ends in its own checksum, which numba's unpickling never reaches."""
    try:
        content = path.read_bytes()
    except OSError:
        return False
    size = len(_seal_of(b""))
    return content[-size:] == _seal_of(content[:-size])


_FOLDER = _cache_folder()
_SETTING = threading.Lock()  # threads may import kernels at the same time


def _cache_files() -> set[tuple[Path, int]]:
    """Each file with the time when it was written."""
    return {(path, path.stat().st_mtime_ns) for path in _FOLDER.rglob(CACHE_FILES)} if _FOLDER else set()


class _Watcher(event.Listener, threading.local):
    """Explains the pause when a kernel first compiles, and seals the files that compiling leaves.

    numba writes them after its compile event, but before it lets go of its lock.
    """

    announced = False
    locks_held = 0
    collecting = False  # whether the garbage collector was on before
    files_before: set[tuple[Path, int]] | None = None  # set while one of our kernels compiles

    def on_start(self, event: Any) -> None:
        if event.kind == LOCKED:
            self.locks_held += 1
        elif self.files_before is None and event.data["dispatcher"].py_func.__module__.startswith(
            "forecastai."
        ):
            self.files_before, self.collecting = set(), gc.isenabled()
            gc.disable()  # its walks over numba's many objects take an eighth of the time
            with suppress(OSError):
                self.files_before = _cache_files()
            if not _Watcher.announced:
                _Watcher.announced = True
                when = (
                    "once for each method" if _FOLDER else "on every run, as the cache folder is not writable"
                )
                log.info("Compiling kernels for this machine. This happens %s.", when)

    def on_end(self, event: Any) -> None:
        self.locks_held -= event.kind == LOCKED
        if self.locks_held or self.files_before is None:
            return
        before, self.files_before = self.files_before, None
        if self.collecting:
            gc.enable()
        with suppress(OSError):  # a file left unsealed is only compiled again
            for path, _ in _cache_files() - before:
                with path.open("r+b") as file:
                    file.write(_seal_of(file.read()))


_WATCHER = _Watcher()
event.register(COMPILING, _WATCHER)
event.register(LOCKED, _WATCHER)


class _Cache(FunctionCache):
    """Loads a compiled kernel without numba's compiler, whose imports are a third of a small command."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # the allocator, which is all that compiled code needs
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` on first use, to run without the GIL and with IEEE arithmetic."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    if _FOLDER and not numba.config.DISABLE_JIT:
        # A cache reads this setting when it is made. The caller's own setting is put back.
        with _SETTING:
            theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_FOLDER)
            try:
                compiled._cache = _Cache(function)
            finally:
                numba.config.CACHE_DIR = theirs
    return cast(F, compiled)


class _PartLibrary(JITCodeLibrary):
    """Gets no machine code, since each kernel makes that of its parts anyway: a quarter of compiling."""

    def _optimize_functions(self, ll_module: Any) -> None:
        # Loops reach the vector lanes only after these passes. numba would set them up for declarations too.
        ll_module.data_layout = self._codegen._data_layout
        for function in ll_module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _PartCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        state = self.state
        state.flags.no_compile = True
        state.library = _PartLibrary(state.targetctx.codegen(), func.__qualname__)
        state.library.enable_object_caching()
        # numba knows a compiled function by its entry point, which must be a builtin but is never called.
        result = super().compile_extra(func)._replace(entry_point=[].append)
        result.target_context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


def kernel_part[F: Callable[..., Any]](function: F) -> F:
    """For a function that only kernels call. It compiles sooner, having no wrapper or cache of its own."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "pipeline_class": _PartCompiler}
    # Kept on the function, since numba holds it weakly. In Python the function stays as it is.
    function.__dict__["compiled"] = compiled = numba.njit(error_model="numpy", **options)(function)
    infer_global(function, numba.types.Dispatcher(compiled))
    return function
