"""log S as a table in x, for the trials that share w and sn, whatever their other parameters.

An octave of x is filled when a trial first falls in it.
"""

import math

import numpy as np

from ...compiled.elementary import octave
from ...compiled.jit import BLOCK, Block, linked, padded, scratch, step
from ...compiled.vectors import polynomials, product
from ...likelihood.windows import NODES, POINTS
from .shape import SHAPE, direct_shape, in_columns, new_shape
from .tables import (
    LEAST_X,
    OCTAVES,
    PART_BITS,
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
def _from_unbiased(tables: Block, table: int, octave_index: int) -> bool:
    """Fill an octave from the table of w = ½, if that has it."""
    panel = octave_index << PART_BITS
    start, position = locate(panel, tables.shape_w[table], tables.shape_e[table])
    source = unbiased_table().values
    target = tables.shape[(table * OCTAVES + octave_index) * _ROWS * SHAPE_COLUMNS :]
    if start >= 0:
        for row in range(_ROWS):
            powers = at_eta(source, start + row * ETA_TERMS * SHAPE_COLUMNS, (position,))
            for column in range(SHAPE_COLUMNS):
                target[row * SHAPE_COLUMNS + column] = powers[column]
    return start >= 0


@step
def _fill(tables: Block, table: int, wanted: int) -> None:
    """Fill the octaves whose bits are set in `wanted`."""
    s = new_shape()
    values = _new_values()
    tables.octaves[table] |= wanted
    while wanted:
        count = 0
        for octave_index in range(OCTAVES):
            is_wanted = (wanted >> octave_index) & 1
            if not is_wanted or count + NODES > BLOCK:  # the rest wait for the next round
                continue
            wanted ^= 1 << octave_index
            if _from_unbiased(tables, table, octave_index):
                continue
            for j in range(NODES):
                s.x[count + j] = LEAST_X * (1 << octave_index) * (1.5 + 0.5 * POINTS[j])
                s.w[count + j] = tables.shape_w[table]
                s.e[count + j] = tables.shape_e[table]
            s.octave[count] = octave_index
            count += NODES
        if count:
            in_columns(s, count, values.flat)
        for first in range(0, count, NODES):
            start = (table * OCTAVES + s.octave[first]) * _ROWS * SHAPE_COLUMNS
            _multiply(TO_PARTS, values.flat, first * SHAPE_COLUMNS, tables.shape, start)
            for row in range(_ROWS - 1):  # the slope is the polynomial's own
                index = start + row * SHAPE_COLUMNS
                power = (row + 1) % SHAPE_TERMS  # of the next row, which is 0 in a new panel
                tables.shape[index + 1] = power * tables.shape[index + SHAPE_COLUMNS]


@step
def _find(tables: Block, w: float, e: float, members: int) -> int:
    """The table of a pair, if that has been asked for often enough."""
    found = 0
    oldest = 0
    while found < tables.shapes and (tables.shape_w[found] != w or tables.shape_e[found] != e):
        if tables.last_asked[found] < tables.last_asked[oldest]:
            oldest = found
        found += 1
    if found == tables.shapes:
        if members < _SHARED:
            return _NONE
        if found < SHAPES:
            tables.shapes = found + 1
        else:
            found = oldest
        tables.shape_w[found] = w
        tables.shape_e[found] = e
        tables.asked[found] = 0
        tables.octaves[found] = 0
    tables.requests += 1
    tables.last_asked[found] = tables.requests
    tables.asked[found] += members
    return found if tables.asked[found] >= _WORTHWHILE else _NONE


@step
def _assign(tables: Block, s: Block, count: int) -> tuple[int, int]:
    """Give each row its `start` in a table, and count the rows that have one and that lack one."""
    needed = 0
    found = 0
    first = 0
    # A row with no decision reads the first panel. Leftovers there may be subnormal, and slow.
    for k in range(0 if tables.shapes else SHAPE_PANEL):
        tables.shape[k] = 0.0
    for i in range(padded(count)):
        s.panel[i], s.position[i], s.slope[i] = octave(s.x[i] * (1 / LEAST_X), PART_BITS)
        inside = (s.panel[i] >= 0) & (s.panel[i] < OCTAVES << PART_BITS)
        wanted = (not math.isnan(s.x[i])) & (i < count)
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
        octaves = 0  # a bit for each octave in which a member falls
        for i in range(padded(count)):
            s.same[i] = (s.start[i] == _UNTRIED) & (s.w[i] == w) & (s.e[i] == e)
            same = s.same[i]
            members += same
            octaves |= same << ((s.panel[i] >> PART_BITS) & 63)
        table = _find(tables, w, e, members)
        if table < 0 and members < _SHARED:
            break
        if table >= 0 and octaves & ~tables.octaves[table]:
            _fill(tables, table, octaves & ~tables.octaves[table])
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
        start, s.eta_position[i] = locate(s.panel[i], s.w[i], s.e[i])
        s.unbiased_start[i] = start if s.start[i] < 0 else _NONE
    for i in range(count):
        if s.unbiased_start[i] >= 0:
            values = at_point(table, s.unbiased_start[i], (s.position[i], s.eta_position[i]))
            s.log_scale[i], s.d_x[i], s.d_w[i], s.d_eta[i] = values
            s.start[i] = 0
            found += 1
    return found


@step
def _others_directly(s: Block, count: int) -> None:
    """Gather the rows that no table serves, and give them the direct rule's results."""
    rest = new_shape()
    j = 0
    for i in range(count):
        rest.x[j] = s.x[i]
        rest.w[j] = s.w[i]
        rest.e[j] = s.e[i]
        rest.source_row[j] = i
        j += s.start[i] < 0  # any other row is overwritten by the next
    for i in range(j, padded(j)):
        rest.x[i] = rest.x[0]
        rest.w[i] = rest.w[0]
        rest.e[i] = rest.e[0]
    direct_shape(rest, j)
    for k in range(j):
        i = rest.source_row[k]
        s.log_scale[i] = rest.log_scale[k]
        s.square[i] = rest.square[k]
        s.d_x[i] = rest.d_x[k]
        s.d_w[i] = rest.d_w[k]
        s.d_eta[i] = rest.d_eta[k]


@linked(SHAPE, int, int)
def tabulated_shape(s: Block, count: int, memory: int) -> None:
    """`direct_shape`, from the tables where there is `memory` for them and they save time."""
    tables = tables_at(memory)
    found = 0
    left = 0
    if memory:
        found, left = _assign(tables, s, count)
    if found:
        for i in range(padded(count)):
            start = s.start[i] if left == 0 else max(s.start[i], 0)
            values = _evaluate(tables.shape, start, (s.position[i],))
            s.log_scale[i], s.d_x[i], s.d_w[i], s.d_eta[i] = values
    served = _unbiased(s, count) if left else 0
    if found + served == 0:
        direct_shape(s, count)
        return
    for i in range(padded(count)):
        s.d_x[i] *= s.slope[i]
        s.square[i] = 1.0
    if served < left:
        _others_directly(s, count)
