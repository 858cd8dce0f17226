"""log S as a table in x, for the trials that share w and sn, whatever their other parameters.

An octave of x is filled when a trial first falls in it.
"""

import numpy as np

from ...compiled.elementary import octave
from ...compiled.jit import BLOCK, Block, linked, padded, scratch, step
from ...compiled.vectors import polynomials, product
from .shape import SHAPE, direct_shape, in_columns, new_shape
from .tables import (
    LEAST_X,
    NODES,
    OCTAVES,
    PART_BITS,
    POINTS,
    SHAPE_COLUMNS,
    SHAPE_PANEL,
    SHAPE_TERMS,
    SHAPES,
    TO_PARTS,
    tables_at,
)
from .unbiased_table import ETA_TERMS, at_eta, at_point, locate, unbiased_table

_TRIED = 4  # pairs of w and sn in one block
# A pair is remembered if so many trials of a block have it, and tabulated when so many have asked.
_SHARED = 4
_WORTHWHILE = 64
_NONE = -1
_UNTRIED = -2
_ROWS = len(TO_PARTS)  # of an octave

_new_values = scratch(np.dtype([("flat", np.float64, (BLOCK * SHAPE_COLUMNS,))], align=True))
_evaluate = polynomials((SHAPE_TERMS,), SHAPE_COLUMNS)
_multiply = product(NODES, SHAPE_COLUMNS)


@step
def _from_unbiased(m: Block, table: int, k: int) -> bool:
    """Fill an octave from the table of w = ½, if that has it."""
    start, position = locate(k << PART_BITS, m.shape_w[table], m.shape_e[table])
    source = unbiased_table().values
    target = m.shape[(table * OCTAVES + k) * _ROWS * SHAPE_COLUMNS :]
    if start >= 0:
        for row in range(_ROWS):
            powers = at_eta(source, start + row * ETA_TERMS * SHAPE_COLUMNS, (position,))
            for column in range(SHAPE_COLUMNS):
                target[row * SHAPE_COLUMNS + column] = powers[column]
    return start >= 0


@step
def _fill(m: Block, table: int, wanted: int) -> None:
    """Fill the octaves whose bits are set in `wanted`."""
    s = new_shape()
    values = _new_values()
    m.octaves[table] |= wanted
    while wanted:
        count = 0
        for k in range(OCTAVES):
            if wanted >> k & 1 and count + NODES <= BLOCK:
                wanted ^= 1 << k
                if not _from_unbiased(m, table, k):
                    for j in range(NODES):
                        s.x[count + j] = LEAST_X * (1 << k) * (1.5 + 0.5 * POINTS[j])
                        s.w[count + j] = m.shape_w[table]
                        s.e[count + j] = m.shape_e[table]
                    s.panel[count] = k
                    count = count + NODES
        if count:
            in_columns(s, count, values.flat)
        for first in range(0, count, NODES):
            start = (table * OCTAVES + s.panel[first]) * _ROWS * SHAPE_COLUMNS
            _multiply(TO_PARTS, values.flat, first * SHAPE_COLUMNS, m.shape, start)
            for row in range(_ROWS - 1):  # the slope is the polynomial's own
                index = start + row * SHAPE_COLUMNS
                m.shape[index + 1] = (row + 1) % SHAPE_TERMS * m.shape[index + SHAPE_COLUMNS]


@step
def _find(m: Block, w: float, e: float, members: int) -> int:
    """The table of a pair, if that has been asked for often enough."""
    found = oldest = 0
    while found < m.shapes and (m.shape_w[found] != w or m.shape_e[found] != e):
        oldest = found if m.last_asked[found] < m.last_asked[oldest] else oldest
        found += 1
    if found == m.shapes:
        if members < _SHARED:
            return _NONE
        found, m.shapes = (found, found + 1) if found < SHAPES else (oldest, SHAPES)
        m.shape_w[found] = w
        m.shape_e[found] = e
        m.asked[found] = 0
        m.octaves[found] = 0
    m.clock += 1
    m.last_asked[found] = m.clock
    m.asked[found] += members
    return found if m.asked[found] >= _WORTHWHILE else _NONE


@step
def _assign(m: Block, s: Block, count: int) -> tuple[int, int]:
    """Give each row its `start` in a table, and count the rows that have one and that lack one."""
    needed = found = first = 0
    for i in range(padded(count)):
        s.panel[i], s.position[i], s.slope[i] = octave(s.x[i] * (1 / LEAST_X), PART_BITS)
        inside = (s.panel[i] >= 0) & (s.panel[i] < OCTAVES << PART_BITS)
        wanted = (s.x[i] == s.x[i]) & (i < count)
        s.start[i] = (_UNTRIED if inside else _NONE) if wanted else 0
        needed += wanted
    for _ in range(_TRIED):
        while found < needed and first < count and s.start[first] != _UNTRIED:
            first += 1
        if first == count or found == needed:
            break
        w = s.w[first]
        e = s.e[first]
        members = 0
        octaves = 0
        for i in range(padded(count)):
            s.same[i] = (s.start[i] == _UNTRIED) & (s.w[i] == w) & (s.e[i] == e)
            same = s.same[i]
            members = members + same
            octaves = octaves | same << (s.panel[i] >> PART_BITS & 63)
        table = _find(m, w, e, members)
        if table < 0 and members < _SHARED:
            break
        if table >= 0 and octaves & ~m.octaves[table]:
            _fill(m, table, octaves & ~m.octaves[table])
        for i in range(padded(count)):
            start = ((table * OCTAVES << PART_BITS) + s.panel[i]) * SHAPE_PANEL
            s.start[i] = (start if table >= 0 else _NONE) if s.same[i] else s.start[i]
        found += members if table >= 0 else 0
    return found, needed - found


@step
def _unbiased(s: Block, count: int) -> int:
    """Serve the rows without a table from that of w = ½, and count them."""
    table = unbiased_table().values
    found = 0
    for i in range(padded(count)):
        start, s.eta[i] = locate(s.panel[i], s.w[i], s.e[i])
        s.same[i] = start if s.start[i] < 0 else _NONE
    for i in range(count):
        if s.same[i] >= 0:
            values = at_point(table, s.same[i], (s.position[i], s.eta[i]))
            s.log_scale[i], s.d_x[i], s.d_w[i], s.d_eta[i] = values
            s.start[i] = 0
            found = found + 1
    return found


@step
def _others_directly(s: Block, count: int) -> None:
    rest = new_shape()
    j = 0
    for i in range(count):
        rest.x[j] = s.x[i]
        rest.w[j] = s.w[i]
        rest.e[j] = s.e[i]
        rest.panel[j] = i
        j += s.start[i] < 0
    for i in range(j, padded(j)):
        rest.x[i] = rest.x[0]
        rest.w[i] = rest.w[0]
        rest.e[i] = rest.e[0]
    direct_shape(rest, j)
    for k in range(j):
        i = rest.panel[k]
        s.log_scale[i] = rest.log_scale[k]
        s.square[i] = rest.square[k]
        s.d_x[i] = rest.d_x[k]
        s.d_w[i] = rest.d_w[k]
        s.d_eta[i] = rest.d_eta[k]


@linked(SHAPE, int, int)
def shape(s: Block, count: int, memory: int) -> None:
    """`direct_shape`, from the tables where there is `memory` for them and they save time."""
    m = tables_at(memory)
    found = 0
    left = 0
    if memory:
        found, left = _assign(m, s, count)
    if found:
        for i in range(padded(count)):
            values = _evaluate(
                m.shape, s.start[i] if left == 0 else max(s.start[i], 0), (s.position[i],)
            )
            s.log_scale[i], s.d_x[i], s.d_w[i], s.d_eta[i] = values
    served = _unbiased(s, count) if left else 0
    if not found + served:
        direct_shape(s, count)
        return
    for i in range(padded(count)):
        s.d_x[i] = s.d_x[i] * s.slope[i]
        s.square[i] = 1.0
    if served < left:
        _others_directly(s, count)
