"""Polynomials through nested Chebyshev nodes on [−1, 1], with a measure of their own error."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebder, chebvander

from ..compiled.elementary import larger
from ..compiled.jit import Block, block_type, inline, padded, scratch, step
from ..compiled.vectors import dot
from ..support.arrays import Floats

# Each rule adds a node between every two of the one before, so it has 9, 17, 33 or 65.
FEWEST_NODES = 9
MOST_NODES = 65

new_points = scratch(block_type("u", "weight", "value", "slope", "term", "next_term"))


class Rules(NamedTuple):
    """A rule's nodes are the first of `nodes`, and its matrices begin at `_start` of its size."""

    nodes: Floats
    to_series: Floats  # from the values at the nodes to the coefficients of T_k
    to_slopes: Floats  # and to the slopes at the nodes


def _start(count: int) -> int:
    """A rule's matrix is over twice as large as that of the one before, so none overlap."""
    return count * count


_matrix_start = inline(_start)


@functools.cache
def rules() -> Rules:
    """The nodes, ordered so that each rule's come first, and every rule's two matrices."""
    last = MOST_NODES - 1
    spacing = np.minimum(np.gcd(np.arange(MOST_NODES), last), last // (FEWEST_NODES - 1))
    nodes = -np.cos(np.pi / last * np.argsort(-spacing, kind="stable"))
    matrices = np.zeros((2, _start(MOST_NODES) + MOST_NODES**2))
    counts = last // np.unique(spacing) + 1
    for count in counts:
        series = np.linalg.inv(chebvander(nodes[:count], count - 1))
        slopes = chebvander(nodes[:count], count - 2) @ chebder(series)
        entries = slice(_start(count), _start(count) + count**2)
        matrices[0, entries] = series.ravel()
        matrices[1, entries] = slopes.ravel()
    return Rules(nodes, *matrices)


@inline
def _row_product(matrices: Floats, k: int, values: Floats) -> float:
    row = matrices[_matrix_start(len(values)) + k * len(values) :]
    total = 0.0
    for j in range(len(values)):
        total += row[j] * values[j]
    return total


@inline
def node_weight(rule_set: Rules, moments: Floats, j: int) -> float:
    """The partial of Σ coefficient_k·moments[k] in the value at node j."""
    column = rule_set.to_series[_matrix_start(len(moments)) + j :]
    total = 0.0
    for k in range(len(moments)):
        total += column[k * len(moments)] * moments[k]
    return total


@step
def error(rule_set: Rules, values: Floats, slopes: Floats, half: float) -> float:
    """About the polynomial's largest error, over a range of twice `half`, or NaN.

    The error is 0 at the nodes, so between them it is about its slope there times a third of
    their spacing. That shows a kink too, which the last coefficients can miss.
    """
    largest = 0.0
    degree = len(values) - 1
    for j in range(len(values)):
        third = (math.sqrt(1.0 - rule_set.nodes[j] ** 2) + 1.0 / degree) / degree
        mismatch = abs(_row_product(rule_set.to_slopes, j, values) - half * slopes[j])
        largest = larger(largest, third * mismatch)
    return largest


@step
def expand(rule_set: Rules, values: Floats, series: Floats, slopes: Floats) -> None:
    """Fill in the coefficients c of the polynomial through the values, and s of its slope.

    s_{k−1} = s_{k+1} + 2k·c_k, from the highest degree down, and then s₀ is halved.
    """
    above = 0.0
    second_above = 0.0
    for k in range(len(values) - 1, -1, -1):
        series[k] = _row_product(rule_set.to_series, k, values)
        slopes[k] = above if k else 0.5 * above
        above, second_above = second_above + 2.0 * k * series[k], above


@step
def evaluate(points: Block, count: int, series: Floats, slopes: Floats, moments: Floats) -> None:
    """Fill `value` and `slope` at each point `u`, and add Σ weight·T_k(u) to each moment."""
    for i in range(padded(count)):
        points.value[i] = 0.0
        points.slope[i] = 0.0
        points.term[i] = 1.0
        points.next_term[i] = points.u[i]
    for k in range(len(moments)):
        moments[k] += dot(points.weight, points.term, 0, count)
        of_value = series[k]
        of_slope = slopes[k]
        for i in range(padded(count)):
            term = points.term[i]
            next_term = points.next_term[i]
            points.value[i] += of_value * term
            points.slope[i] += of_slope * term
            points.term[i] = next_term
            points.next_term[i] = 2.0 * points.u[i] * next_term - term
