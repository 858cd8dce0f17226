"""Compiled functions with a gradient, in the C convention that nutpie calls.

An objective is compiled once, for every model. What differs between models is data: a named
tuple of flat arrays and numbers, which reaches the function as a table of addresses.
"""

import ctypes
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..support.arrays import Floats, Indices
from .jit import Entry, inline, link

type Pointer = Any

_DOUBLES = types.CPointer(types.float64)
# (size, point, gradient, value, data) → status
_SIGNATURE = types.int64(types.uint64, _DOUBLES, _DOUBLES, _DOUBLES, types.voidptr)
# (size, size, point, result, data) → status: how nutpie asks what a point stands for
_EXPAND = types.int64(types.uint64, types.uint64, _DOUBLES, _DOUBLES, types.voidptr)
_FROM_PYTHON = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_size_t] * 5)
_NOT_FINITE = 4  # nutpie treats a positive status as a divergence

_FIELD_TYPES = {Floats: types.float64[::1], Indices: types.intp[::1], int: types.int64}


def _numba_type(kind: Any) -> Any:
    if kind in _FIELD_TYPES:
        return _FIELD_TYPES[kind]
    return types.BaseTuple.from_types([*map(_numba_type, kind.__annotations__.values())], kind)


def _leaves(value: Any, kind: Any) -> Iterator[int | np.ndarray]:
    """The numbers and arrays in a named tuple, and in those that it holds."""
    if kind is int:
        yield int(value)
    elif kind in _FIELD_TYPES:
        yield np.ascontiguousarray(value, float if kind is Floats else np.intp)
    else:
        for field, annotation in zip(value, kind.__annotations__.values(), strict=True):
            yield from _leaves(field, annotation)


def unpacker[T](kind: type[T]) -> Callable[[Pointer], T]:
    """A compiled function that reads a named tuple from the table that `Objective` made of it."""
    result = _numba_type(kind)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        table = builder.bitcast(arguments[0], word.as_pointer())
        indices = itertools.count()

        def read(member: Any) -> Any:
            if isinstance(member, types.BaseTuple):
                return context.make_tuple(builder, member, [read(part) for part in member])
            first, length = (
                builder.load(builder.gep(table, [word(next(indices))])) for _ in (0, 1)
            )
            if member == types.int64:
                return first
            array = context.make_array(member)(context, builder)
            data = builder.inttoptr(first, array.data.type)
            layout = {"shape": [length], "strides": [word(8)], "itemsize": word(8)}
            context.populate_array(array, data=data, meminfo=None, **layout)
            return array._getvalue()

        return read(result)

    typed = intrinsic(lambda _context, _table: (result(types.voidptr), generate))
    return cast(Callable[[Pointer], T], typed)


class Next(NamedTuple):
    """The addresses of an objective that another calls."""

    address: int = 0
    data: int = 0


class Objective:
    """A compiled function bound to its data. Calling it gives the value and the gradient.

    It may write so many `extras` after the gradient, and every caller must leave room for them.
    """

    def __init__(
        self, entry: Entry, data: NamedTuple, size: int, *inner: "Objective", extras: int = 0
    ) -> None:
        link()
        self.size = size
        self.extras = extras
        # All of these must outlive their addresses
        self._inner = inner
        self._function = entry.for_c(_SIGNATURE)
        self._leaves = list(_leaves(data, type(data)))
        words = [(x, 0) if isinstance(x, int) else (x.ctypes.data, x.size) for x in self._leaves]
        self.table = np.array(words, dtype=np.int64)
        self.address: int = self._function.address
        self.data_address: int = self.table.ctypes.data
        self._call = _FROM_PYTHON(self.address)

    @property
    def addresses(self) -> Next:
        return Next(self.address, self.data_address)

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        value, outputs = self.with_extras(point)
        return value, outputs[: self.size]

    def with_extras(self, point: Floats) -> tuple[float, Floats]:
        """The value, and the gradient followed by the extras."""
        point = np.ascontiguousarray(point, dtype=float).reshape(self.size)
        result = np.zeros(1 + self.size + self.extras)
        start = result.ctypes.data
        status = self._call(self.size, point.ctypes.data, start + 8, start, self.data_address)
        return (-np.inf if status else float(result[0])), result[1:]


class Expander:
    """A compiled map from an objective's point to a vector of the same size, on the same data."""

    def __init__(self, entry: Entry, objective: Objective) -> None:
        self.address: int = entry.for_c(_EXPAND).address
        self._size = objective.size
        self._data_address = objective.data_address

    def __call__(self, point: Floats) -> Floats:
        point = np.ascontiguousarray(point, dtype=float)
        result = np.empty(self._size)
        addresses = (point.ctypes.data, result.ctypes.data, self._data_address)
        _FROM_PYTHON(self.address)(self._size, self._size, *addresses)
        return result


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
    return numba.carray(pointer, (size,))


@inline
def report(value: float, target: Pointer) -> int:
    """Store an objective's value, and return its status."""
    target[0] = value
    return 0 if np.isfinite(value) else _NOT_FINITE
