"""The decorators that compile kernels, and the casts that kernels use."""

import logging
import sys
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numba
import numpy as np
from numba.core import event
from numba.core.extending import _Intrinsic, is_jitted


class _CompileNotice(event.Listener):  # type: ignore[misc]
    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].__module__.startswith("offbeat."):
            self.given = True
            logging.getLogger("offbeat").info(
                "Compiling for this machine, which happens only once…", extra={"progress": True}
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


@cache
def _fingerprint(module: str) -> int:
    """A checksum of a module's source, and of every module that it takes kernels from."""
    names = vars(sys.modules[module])
    steps = (each for each in names.values() if is_jitted(each) or isinstance(each, _Intrinsic))
    lenders = sorted({each.__module__ for each in steps} - {module})
    borrowed = str([_fingerprint(lender) for lender in lenders]).encode()
    source = names["__loader__"].get_data(names["__file__"])  # which may be inside a zip
    return zlib.crc32(source + borrowed)


def _compiler[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        settings = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
        # Numba names a cached kernel after the function, and misses a change to one that it calls.
        function.__qualname__ += f"_{_fingerprint(function.__module__):x}"
        try:
            return cast(Function, numba.njit(cache=True, **settings)(function))
        except RuntimeError:  # neither the package nor the home folder is writable
            return cast(Function, numba.njit(**settings)(function))

    return decorate


#: Compiles a function that releases the GIL and is cached on disk.
kernel = _compiler()
#: The same, but float sums may be reordered so that they use vector instructions.
vector_kernel = _compiler(fastmath={"reassoc", "contract", "nsz"})
#: The same, but a multiplication and an addition may be fused. Every lane still rounds alike.
fused_kernel = _compiler(fastmath={"contract"})
#: The same, but it counts no references to arrays, which is slow where many are passed to steps.
#: Neither it nor its steps may allocate or return an array.
borrowing_kernel = _compiler(_nrt=False)
#: A step that only kernels call. It is compiled with them and needs no Python entry point.
kernel_step = _compiler(no_cpython_wrapper=True, forceinline=True)

#: Integer casts for kernels. An unsigned index skips the check for a negative one, and
#: `signed(0)` spares a second compilation of whatever a bare `0` is passed to.
signed: Callable[[Any], int] = cast(Any, np.int64)
unsigned: Callable[[Any], Any] = np.uint64
unsigned_code: Callable[[Any], Any] = np.uint32
