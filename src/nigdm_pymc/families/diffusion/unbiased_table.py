"""log S at w = ½, as a table in x and η. No parameter changes it, so it is made only once.

It serves trials that each have their own sn, as the NIG learner's do.
"""

import numba
import numpy as np

from ...compiled.elementary import octave
from ...compiled.jit import BLOCK, Entry, constant, inline
from ...compiled.vectors import polynomials
from ...likelihood.windows import NODES, POINTS, to_powers
from ...support.arrays import Floats
from .shape import in_columns, new_shape
from .tables import LEAST_X, PART_BITS, SHAPE_COLUMNS, SHAPE_TERMS, TO_PARTS

# Which of the shape table's octaves it covers. Later decisions change too fast with η.
FIRST_OCTAVE = 6
OCTAVES = 12
# η + _OFFSET is cut into bands, 2^_BAND_BITS to an octave, up to η = ½.
_OFFSET = 2.0**-8
_BAND_BITS = 3
_BANDS = 56
ETA_TERMS = 5
_PANELS = OCTAVES << PART_BITS
PANEL = SHAPE_TERMS * ETA_TERMS * SHAPE_COLUMNS


@Entry
def _values(x: Floats, e: Floats, results: Floats) -> None:
    s = new_shape()
    for start in range(0, len(x), BLOCK):
        count = min(BLOCK, len(x) - start)
        for i in range(count):
            s.x[i] = x[start + i]
            s.w[i] = 0.5
            s.e[i] = e[start + i]
        in_columns(s, count, results[start * SHAPE_COLUMNS :])


def _make() -> Floats:
    """By band, panel in x, power of x, power of η and column."""
    points = np.polynomial.chebyshev.chebpts1(ETA_TERMS)
    parts = 1 << _BAND_BITS
    octaves, part = np.divmod(np.arange(_BANDS)[:, None], parts)
    eta = _OFFSET * (2.0**octaves * (1 + (part + 0.5 + 0.5 * points) / parts) - 1)
    x = LEAST_X * 2.0 ** (FIRST_OCTAVE + np.arange(OCTAVES))[:, None] * (1.5 + 0.5 * POINTS)
    e, x = np.broadcast_arrays((eta / (1 - 0.5 * eta))[:, None, None], x[..., None])
    values = np.empty((_BANDS, OCTAVES, NODES, ETA_TERMS, SHAPE_COLUMNS))
    vector = numba.float64[::1]
    fill_values = _values.for_numba((vector, vector, vector))
    fill_values(x.ravel(), e.ravel(), values.ravel())
    # Not `@`, whose rounding depends on the number of threads
    values = np.einsum("mk,bojkc->bojmc", to_powers(points), values)
    table = np.einsum("nj,bojc->bonc", TO_PARTS, values.reshape(_BANDS, OCTAVES, NODES, -1))
    table = table.reshape(-1, SHAPE_TERMS, ETA_TERMS, SHAPE_COLUMNS)
    # The second column is the slope in x of the first.
    table[:, :-1, :, 1] = np.arange(1, SHAPE_TERMS)[:, None] * table[:, 1:, :, 0]
    return table


unbiased_table = constant(_make, _BANDS * _PANELS * PANEL)
at_point = polynomials((SHAPE_TERMS, ETA_TERMS), SHAPE_COLUMNS)
at_eta = polynomials((ETA_TERMS,), SHAPE_COLUMNS)


@inline
def locate(panel: int, w: float, e: float) -> tuple[int, float]:
    """For a panel of the shape table: where its twin begins here, or −1, and the position in η."""
    band, position, _ = octave(1.0 + e / (_OFFSET + 0.5 * _OFFSET * e), _BAND_BITS)
    own = panel - (FIRST_OCTAVE << PART_BITS)
    inside = (w == 0.5) & (e > 0.0) & (band < _BANDS) & (own >= 0) & (own < _PANELS)
    start = (band * _PANELS + own) * PANEL if inside else -1
    return start, position
