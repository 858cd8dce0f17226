"""How kernels are compiled, cached and called from other compiled code."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import llvmlite.binding
import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Block = Any  # a NumPy record whose fields are arrays of BLOCK numbers

# Numba's and PyTensor's caches do not notice an edit to a function that a kernel calls,
# so every cache key carries a hash of all the sources in this folder.
SOURCE_HASH = int(
    hashlib.sha256(
        b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    ).hexdigest()[:12],
    16,
)

# Trials are worked on this many at a time, so that their intermediate results stay in cache.
BLOCK = 128
# Loops run over a multiple of this many trials, the widest vector, and so have no scalar remainder.
LANES = 8

# "contract" allows fused multiply-add and nothing else: the series rely on the order of their sums.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "nogil": True}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile an entry point on first use, and keep it on disk."""
    function.__qualname__ += f"_{SOURCE_HASH:x}"  # numba names the cache file after this
    return cast(F, numba.njit(cache=True, **_OPTIONS)(function))


def step[F: Callable[..., Any]](function: F) -> F:
    """Compile a part of a kernel. It cannot be called from Python."""
    return cast(F, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a scalar function into its callers, whose loops can then be vectorised."""
    return cast(F, numba.njit(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def block_type(*fields: str) -> np.dtype[np.void]:
    """A record with BLOCK numbers for each named quantity.

    Its fields lie at fixed offsets, so the compiler can see that they do not overlap.
    With separate arrays it cannot, and does not vectorise.
    """
    return np.dtype([(name, np.float64, (BLOCK,)) for name in fields], align=True)


@inline
def padded(count: int) -> int:
    """`count`, rounded up to whole vectors."""
    return min((count + LANES - 1) // LANES * LANES, BLOCK)


def by_address(function: Any, signature: Any) -> Any:
    """A stand-in for a kernel of two arguments, which compiled code calls through its address.

    An ordinary call copies the kernel into the caller and optimises it again, which would
    add seconds to the compilation of every model.
    """
    inputs, output = signature.args, signature.return_type
    function.compile(inputs)
    compiled = function.overloads[inputs]
    symbol = f"nigdm_{function.py_func.__qualname__}"
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    llvmlite.binding.add_symbol(symbol, address)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        convention = context.call_conv
        declared = cgutils.get_or_insert_function(
            builder.module, convention.get_function_type(output, inputs), symbol
        )
        status, result = convention.call_function(builder, declared, output, inputs, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return intrinsic(lambda _context, _inputs, _options: (signature, generate))
