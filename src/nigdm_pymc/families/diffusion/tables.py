"""What the tables share: their memory, and their polynomials.

A table is made of panels. A panel holds, for each of a few columns, the powers of a polynomial
on [−1, 1] through the values at the panel's nodes.
"""

import numpy as np

from ...compiled.jit import LANES, record_at
from ...likelihood.block import MEMORY
from ...likelihood.windows import CELLS, NODES, POINTS, table_type, to_powers
from ...support.arrays import Floats
from . import rules

# log S and its partials in log x, w and η. Each octave of x is computed at NODES points, and then
# cut into 2^PART_BITS panels of a lower degree, which are quicker to look up. The direct rule
# changes branch between two octaves.
SHAPES = 24
OCTAVES = 24
SHAPE_COLUMNS = 4
SHAPE_TERMS = 7
PART_BITS = 2
LEAST_X = rules.SERIES_SWITCH / 256
SHAPE_PANEL = SHAPE_TERMS * SHAPE_COLUMNS


def _to_parts(parts: int) -> Floats:
    """The matrix from an octave's values at POINTS to the powers in each of its parts."""
    points = np.polynomial.chebyshev.chebpts1(SHAPE_TERMS)
    within = [(2 * part + 1 + points) / parts - 1 for part in range(parts)]
    values = [np.vander(u, NODES, increasing=True) @ to_powers(POINTS) for u in within]
    return np.concatenate([to_powers(points) @ matrix for matrix in values])


TO_PARTS = _to_parts(1 << PART_BITS)

# F, and its partials in v, collapse, w, sv, sn and sw
CUMULATIVE = table_type(groups=1)


def _fields(kind: type, size: int, *names: str) -> list[tuple[str, type, tuple[int]]]:
    return [(name, kind, (size,)) for name in names]


# `shapes` and `cells` count the tables that were begun, and `requests` the times that a shape table
# was asked for.
TABLES = np.dtype(
    [
        ("shapes", np.int64),  # these three begin as 0
        ("cells", np.int64),
        ("requests", np.int64),
        *_fields(np.int64, LANES - 3, "unused"),
        *_fields(np.float64, SHAPES * OCTAVES * len(TO_PARTS) * SHAPE_COLUMNS, "shape"),
        *_fields(np.float64, CELLS * CUMULATIVE.itemsize // 8, "cumulative"),
        *_fields(np.float64, CELLS, "keys"),
        *_fields(np.float64, SHAPES, "shape_w", "shape_e"),
        *_fields(np.int64, SHAPES, "asked", "last_asked", "octaves"),
    ],
    align=True,
)
assert TABLES.itemsize <= 8 * MEMORY
tables_at = record_at(TABLES)
