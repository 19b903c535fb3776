"""The decorator that turns a Python function into a compiled kernel."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from goeswith.core.progress import note

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_REORDERED = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function) -> Function:
    """Compile ``function`` on its first call, and keep the machine code on disk.

    A kernel releases the GIL, so threads run it side by side. It checks no bounds, and divides by zero as NumPy does.
    Numba compiles it anew for each combination of argument types, read-only and strided arrays included.
    """
    return _compiled(function, nogil=True)


def vector_kernel(function: Function) -> Function:
    """A `kernel` whose floating-point sums use vector instructions."""
    return _compiled(function, nogil=True, fastmath=_REORDERED)


def inline(function: Function) -> Function:
    """A small step of a hot loop, merged into each kernel that calls it.

    It must allocate nothing and return no array: it does not count references, which is what makes the call free.
    """
    return _compiled(function, nogil=True, forceinline=True, _nrt=False)


def lean_kernel(function: Function) -> Function:
    """A `kernel` that allocates nothing and returns no array. It counts no references, so its slices are free."""
    return _compiled(function, nogil=True, _nrt=False)


def object_kernel(function: Function) -> Function:
    """A `kernel` that keeps the GIL, because it reads Python objects."""
    return _compiled(function, nogil=False)


def _compiled(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(function, error_model="numpy", no_cfunc_wrapper=True, **options)
    # With no writable folder Numba finds no place for a cache. The kernel then compiles in each process.
    with suppress(RuntimeError):
        dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


class _KernelCache(FunctionCache):
    """Numba's cache, made to notice edits to the kernels that this one calls in other files."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        files = sorted({function.__code__.co_filename for function in _reachable(self._py_func, set())})
        return (*super()._index_key(signature, codegen), *map(_digest, files))

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that its compiler knows, which doubles the start of a command.
        rtsys.initialize(context)
        loaded = None
        with self._guard_against_spurious_io_errors():
            loaded = self._load_overload(signature, context)
        if loaded is None:
            _explain_wait()
        return loaded


def _reachable(function: FunctionType, seen: set[FunctionType]) -> set[FunctionType]:
    """Add ``function``, and every kernel or intrinsic that it can call, to ``seen``."""
    seen.add(function)
    for name in _global_names(function.__code__):
        called = function.__globals__.get(name)
        if type(called).__module__.startswith("numba."):
            source = getattr(called, "__wrapped__", None)
            if isinstance(source, FunctionType) and source not in seen:
                _reachable(source, seen)
    return seen


def _global_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


@cache
def _digest(file: str) -> bytes:
    return hashlib.sha256(Path(file).read_bytes()).digest()


@cache
def _explain_wait() -> None:
    note("Compiling for this machine. That takes some seconds, on the first run only.")
