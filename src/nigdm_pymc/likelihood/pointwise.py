"""Log-probabilities and their partials, one for each trial."""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike

from ..compiled.jit import BLOCK, Entry
from ..support.arrays import Floats, Indices
from .block import DENSITY, lend_memory, new_trials, take_back
from .censoring import Censoring
from .lapses import evaluate_block
from .lists import add_list_gradient, lend_lists
from .process import Process

NO_LISTS = np.empty(0)


@Entry
def _evaluate(
    address: int,
    responses: int,
    ratings: int,
    side: int,
    tables: bool,
    columns: tuple[Floats, ...],
    wanted: Indices,
    lists: Floats,
    weights: Floats,
) -> tuple[Floats, Floats]:
    size = 1
    for column in columns:
        if len(column) != 1:
            if size != 1 and len(column) != size:
                raise ValueError("The trials and their parameters differ in length.")
            size = len(column)
    results = np.empty((1 + len(wanted), size))
    by_lists = np.zeros(len(lists))
    b = new_trials()
    memory = lend_memory(b)
    if not tables:
        b.memory[0] = 0
    for input_index in range(len(columns)):
        b.wanted[input_index] = 0.0
    for input_index in wanted:
        b.wanted[input_index] = 1.0
    for start in range(0, size, BLOCK):
        count = min(BLOCK, size - start)
        for input_index in range(len(columns)):
            column = columns[input_index]
            if len(column) > 1:
                part = column[start:]
                for i in range(count):
                    b.inputs[input_index, i] = part[i]
            elif start == 0:
                for i in range(count):
                    b.inputs[input_index, i] = column[0]
        listed = count if len(lists) else 0
        list_partials = lend_lists(b, listed, lists)
        evaluate_block(b, count, side, address, len(columns), responses, ratings)
        for i in range(listed):
            b.row_adjoint[i] = weights[start + i] if len(weights) > 1 else weights[0]
        add_list_gradient(b, listed, list_partials, by_lists)
        target = results[0, start:]
        for i in range(count):
            target[i] = b.log_f[i]
        for k in range(len(wanted)):
            input_index = wanted[k]
            target = results[1 + k, start:]
            for i in range(count):
                target[i] = b.partials[input_index, i]
    take_back(b, memory)
    return results, by_lists


def compiled(process: Process) -> Any:
    """The kernel: (address, responses, ratings, side, tables, columns, wanted, lists, weights).

    Each column has one entry, or one for each trial, and so has `weights`. It gives the value with
    the wanted partials, and the gradient of the values' weighted sum in the flat array of `lists`.
    """
    column = numba.types.Array(numba.float64, 1, "A", readonly=True)
    indices = numba.types.Array(numba.intp, 1, "C", readonly=True)
    columns = numba.types.UniTuple(column, process.compiled()[1])
    integer = numba.intp
    flat = numba.types.Array(numba.float64, 1, "C", readonly=True)
    settings = (integer, integer, integer, integer, numba.boolean)
    return _evaluate.for_numba((*settings, columns, indices, flat, column))


def _column(array: Floats, shape: tuple[int, ...]) -> Floats:
    """One number if the array has only one, and otherwise one for each trial."""
    if array.size == 1:
        return array.reshape(-1)
    return np.broadcast_to(array, shape).reshape(-1)


def with_list_gradient(
    process: Process,
    inputs: Mapping[str, ArrayLike],
    side: int = DENSITY,
    partials: tuple[str, ...] = (),
    tables: bool = False,
    weights: ArrayLike = 1.0,
) -> tuple[Floats, Floats]:
    """What `evaluate` gives, and the gradient in the lists of the trials' weighted sum."""
    given = {**process.neutral, **inputs}
    arrays = [np.asarray(given[name], dtype=float) for name in process.inputs]
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    columns = tuple(_column(array, shape) for array in arrays)
    address, _, *counts = process.compiled()
    wanted = process.input_indices(partials)
    (lists,) = process.lists_in(given) or (NO_LISTS,)
    each = _column(np.asarray(weights, dtype=float), shape)
    kernel = compiled(process)
    results, by_lists = kernel(address, *counts, side, tables, columns, wanted, lists, each)
    return results.reshape((len(results), *shape)), by_lists


def evaluate(
    process: Process,
    inputs: Mapping[str, ArrayLike],
    side: int = DENSITY,
    partials: tuple[str, ...] = (),
    tables: bool = False,
) -> Floats:
    """The log-probability of each trial, then each of `partials`, stacked on a first axis.

    Inputs broadcast. One that is out of range gives −inf, with partials of 0. With `tables`,
    trials that share parameters share work, as in a fit, at some cost in accuracy.
    """
    return with_list_gradient(process, inputs, side, partials, tables)[0]


def log_recorded(process: Process, censoring: Censoring, inputs: Mapping[str, ArrayLike]) -> Floats:
    """`Censoring.log_probability`, on arrays. An unanswered trial's `rt` does not matter."""
    p = {name: np.asarray(x, dtype=float) for name, x in {**process.neutral, **inputs}.items()}
    p["rt"] = np.where(p["response"] == 0, p["deadline"], p["rt"])
    with np.errstate(divide="ignore"):  # a contaminant may have the probability 0
        return censoring.log_probability(lambda given, side: evaluate(process, given, side)[0], p)
