"""A sum of objectives, whose terms several threads can share within one evaluation.

A gradient takes about a millisecond, which is too short for a round through Python and its GIL. So
the helping threads stay in compiled code, and wait there on Python's own locks. The terms are
always added in one order, so the result does not depend on the threads.
"""

import contextlib
import ctypes
import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from ..support.arrays import Floats, Indices
from .jit import Entry, inline, step
from .objective import Objective, Pointer, call, report, unpacker, view

# Waking a thread costs a twentieth of a gradient, so one that waits first tries this many times.
_TRIES = 20_000
_ADDRESS = ctypes.c_size_t
_new_lock = ctypes.PYFUNCTYPE(_ADDRESS)(("PyThread_allocate_lock", ctypes.pythonapi))
_free_lock = ctypes.PYFUNCTYPE(None, _ADDRESS)(("PyThread_free_lock", ctypes.pythonapi))
_acquire = ctypes.PYFUNCTYPE(ctypes.c_int, _ADDRESS, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)
_release = ctypes.PYFUNCTYPE(None, _ADDRESS)(("PyThread_release_lock", ctypes.pythonapi))


class Terms(NamedTuple):
    addresses: Indices
    data: Indices
    outputs: int  # of each term: its gradient and its extras
    helpers: Indices  # one number: how many threads are helping now
    work_locks: (
        Indices  # for each helper. The caller releases the first, and the helper the second.
    )
    done_locks: Indices
    acquire: int  # the addresses of the two functions of a lock
    release: int
    point: Floats  # the helpers' copy
    results: Floats  # for each term that a helper takes, its outputs and then its value


_unpack = unpacker(Terms)


@intrinsic
def _try_lock(_context: Any, _function: Any, _lock: Any, _waits: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        flag = ir.IntType(32)
        kind = ir.FunctionType(flag, [ir.IntType(64), flag])
        function = builder.inttoptr(arguments[0], kind.as_pointer())
        return builder.call(function, [arguments[1], builder.trunc(arguments[2], flag)])

    return numba.int32(numba.int64, numba.int64, numba.int64), generate


@intrinsic
def _unlock(_context: Any, _function: Any, _lock: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), [arguments[1]])

    return numba.void(numba.int64, numba.int64), generate


@step
def _wait_for(terms: Terms, lock: int) -> None:
    for _ in range(_TRIES):
        if _try_lock(terms.acquire, lock, 0):
            return
    _try_lock(terms.acquire, lock, 1)


@inline
def _first_term(terms: Terms, thread: int) -> int:
    """The caller is thread 0, and each thread takes the terms up to the next one's first."""
    return int(thread * len(terms.addresses) // (terms.helpers[0] + 1))


@Entry
def _sum(
    size: int, point_at: Pointer, outputs_at: Pointer, value_at: Pointer, data: Pointer
) -> int:
    terms = _unpack(data)
    point = view(point_at, size)
    outputs = view(outputs_at, terms.outputs)
    helpers = terms.helpers[0]
    if helpers:
        for k in range(len(point)):
            terms.point[k] = point[k]
    for helper in range(helpers):
        _unlock(terms.release, terms.work_locks[helper])
    total = call(terms.addresses[0], terms.data[0], point, outputs)
    own = np.empty(terms.outputs)
    for term in range(1, _first_term(terms, 1)):
        total += call(terms.addresses[term], terms.data[term], point, own)
        for k in range(terms.outputs):
            outputs[k] += own[k]
    for helper in range(helpers):
        _wait_for(terms, terms.done_locks[helper])
    for term in range(_first_term(terms, 1), len(terms.addresses)):
        result = terms.results[term * (terms.outputs + 1) :]
        total += result[terms.outputs]
        for k in range(terms.outputs):
            outputs[k] += result[k]
    return report(total, value_at)


@Entry
def _help(data: Pointer, helper: int) -> None:
    """Evaluate this helper's terms whenever asked, until no helpers are wanted."""
    terms = _unpack(data)
    while True:
        _wait_for(terms, terms.work_locks[helper])
        if not terms.helpers[0]:
            return
        for term in range(_first_term(terms, helper + 1), _first_term(terms, helper + 2)):
            result = terms.results[term * (terms.outputs + 1) :]
            value = call(terms.addresses[term], terms.data[term], terms.point, result)
            result[terms.outputs] = value
        _unlock(terms.release, terms.done_locks[helper])


def _address_of(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class Sum(Objective):
    """Objectives of one point, added up with their extras."""

    def __init__(self, terms: Sequence[Objective]) -> None:
        self.terms = terms
        size = terms[0].size
        outputs = size + terms[0].extras
        addresses, data = np.transpose([term.addresses for term in terms])
        self._data = Terms(
            addresses,
            data,
            outputs,
            helpers=np.zeros(1, np.intp),
            work_locks=np.zeros(len(terms), np.intp),
            done_locks=np.zeros(len(terms), np.intp),
            acquire=_address_of(_acquire),
            release=_address_of(_release),
            point=np.empty(size),
            results=np.empty(len(terms) * (outputs + 1)),
        )
        super().__init__(_sum, self._data, size, *terms, extras=terms[0].extras)

    @contextlib.contextmanager
    def on_threads(self, count: int) -> Iterator[None]:
        """Share each evaluation among so many threads, of which the caller's is one.

        With more than one, only one thread at a time may call this object.
        """
        helpers = min(count, len(self.terms)) - 1
        if not helpers:
            yield
            return
        compiled = _help.for_c(numba.void(numba.types.voidptr, numba.int64))
        serve = ctypes.CFUNCTYPE(None, _ADDRESS, ctypes.c_int64)(compiled.address)
        with contextlib.ExitStack() as undo:
            for helper in range(helpers):
                work = undo.enter_context(_held_lock())
                self._data.work_locks[helper] = work
                self._data.done_locks[helper] = undo.enter_context(_held_lock())
                thread = threading.Thread(
                    target=serve, args=(self.data_address, helper), daemon=True
                )
                thread.start()
                undo.callback(thread.join)
                undo.callback(_release, work)
            undo.callback(self._data.helpers.fill, 0)
            self._data.helpers[0] = helpers
            yield


@contextlib.contextmanager
def _held_lock() -> Iterator[int]:
    lock = _new_lock()
    _acquire(lock, 0)
    try:
        yield lock
    finally:
        _release(lock)
        _free_lock(lock)
