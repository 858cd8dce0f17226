"""Compiled functions with a gradient, in the C convention that nutpie calls.

An objective is compiled once, for every model. What differs between models is data: a named
tuple of flat arrays and numbers, which reaches the function as a table of addresses.
"""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .jit import Entry, Floats, Indices, inline, link

type Pointer = Any

DOUBLES = types.CPointer(types.float64)
# (size, point, gradient, value, data) → status
SIGNATURE = types.int64(types.uint64, DOUBLES, DOUBLES, DOUBLES, types.voidptr)
_NOT_FINITE = 4  # nutpie treats a positive status as a divergence

_FIELD_TYPES = {Floats: types.float64[::1], Indices: types.intp[::1], int: types.int64}


def unpacker[T](kind: type[T]) -> Callable[[Pointer], T]:
    """A compiled function that reads a named tuple from the table that `Objective` made of it."""
    members = [_FIELD_TYPES[annotation] for annotation in kind.__annotations__.values()]
    result = types.BaseTuple.from_types(members, kind)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        table = builder.bitcast(arguments[0], word.as_pointer())
        values = []
        for k, member in enumerate(members):
            first, length = (builder.load(builder.gep(table, [word(2 * k + n)])) for n in (0, 1))
            if member == types.int64:
                values.append(first)
                continue
            array = context.make_array(member)(context, builder)
            data = builder.inttoptr(first, array.data.type)
            layout = {"shape": [length], "strides": [word(8)], "itemsize": word(8)}
            context.populate_array(array, data=data, meminfo=None, **layout)
            values.append(array._getvalue())
        return context.make_tuple(builder, result, values)

    return cast(
        Callable[[Pointer], T],
        intrinsic(lambda _context, _table: (result(types.voidptr), generate)),
    )


class Objective:
    """A compiled function bound to its data. Calling it gives the value and the gradient."""

    def __init__(self, entry: Entry, data: NamedTuple, size: int, *inner: "Objective") -> None:
        link()
        self.data, self.size, self._inner = data, size, inner  # all must outlive their addresses
        self._function = entry.for_c(SIGNATURE)
        self._arrays: list[np.ndarray] = []
        words: list[int] = []
        for field, annotation in zip(data, type(data).__annotations__.values(), strict=True):
            if annotation is int:
                words += [int(field), 0]
            else:
                array = np.ascontiguousarray(field, float if annotation is Floats else np.intp)
                self._arrays.append(array)
                words += [array.ctypes.data, array.size]
        self._table = np.array(words, dtype=np.int64)
        self.address: int = self._function.address
        self.data_address: int = self._table.ctypes.data
        self._call = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_size_t] * 5)(self.address)

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        point = np.ascontiguousarray(point, dtype=float).reshape(self.size)
        result = np.zeros(self.size + 1)
        start = result.ctypes.data
        status = self._call(self.size, point.ctypes.data, start + 8, start, self.data_address)
        return (-np.inf if status else float(result[0])), result[1:]


@intrinsic
def _call_at(
    _context: Any, address: Any, size: Any, point: Any, gradient: Any, value: Any, data: Any
) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        function = builder.inttoptr(arguments[0], ir.FunctionType(word, [word] * 5).as_pointer())
        return builder.call(function, arguments[1:])

    return types.int64(*[types.int64] * 6), generate


@inline
def call(address: int, data_address: int, point: Floats, gradient: Floats) -> float:
    """Call another objective from compiled code. It overwrites `gradient`."""
    value = np.empty(1)
    status = _call_at(
        address,
        len(point),
        point.ctypes.data,
        gradient.ctypes.data,
        value.ctypes.data,
        data_address,
    )
    return -np.inf if status else value[0]


@inline
def view(pointer: Pointer, size: int) -> Floats:
    return numba.carray(pointer, (size,))  # type: ignore[no-any-return]


@inline
def report(value: float, target: Pointer) -> int:
    """Store an objective's value, and return its status."""
    target[0] = value
    return 0 if np.isfinite(value) else _NOT_FINITE
