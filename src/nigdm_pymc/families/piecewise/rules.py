"""The numerical rules of the staged density: its switches, its grids and their tables.

Boundaries lie at 0 and 1 here, so times are in units of a². docs/evidence/density.md gives the
measured error of these choices.
"""

import math
from fractions import Fraction

import numpy as np
from numpy.polynomial import legendre, polynomial

from ...compiled.jit import LANES
from ...support.arrays import Floats

# From this time on LANES sines describe the spreading of paths, and before it two images do.
LONG = 0.06
# Until the paths have spread by this many steps of the grid, the flux comes from a polynomial.
NEAR = 1.4
# A stage that spreads them by less than this many is a step of the discrete heat equation.
BRIEF = 0.9
REACH = 7.0  # SDs, beyond which a normal density counts as 0
CLEAR = 5.5  # SDs from both boundaries, within which the first stages meet neither

# The grid has a multiple of LANES nodes, and at least so many:
MOST_NODES = 512
NODES_PER_SD = 1.5  # for the spread in each stage,
NODES_PER_SD_NEAR = 2.4  # for that of a stage before the polynomial,
NODES_PER_RATE = 1.4  # and for each factor of e by which the density grows across the grid.
# Past these, in start/time and in the range of the drifts, a double cannot hold the grid's values.
MOST_SPEED = 400.0
MOST_RANGE = 600.0

# A panel of an integral over time is halved while its error may pass this share of the whole.
TOLERANCE = 1e-6
MOST_HALVINGS = 200
LONGEST_PIECE = 8.0  # after so long in one stage, less than 1e-17 of the paths are left
LEAST_ST = 1e-5  # seconds. In a narrower window, rounding would spoil the partial in st.

_NODES, _WEIGHTS = legendre.leggauss(LANES)
GAUSS_NODES = (_NODES + 1) / 2
GAUSS_WEIGHTS = _WEIGHTS / 2
# From a panel's terms to its two last Legendre coefficients
LAST_COEFFICIENTS = np.concatenate(
    [(2 * n + 1) * legendre.Legendre.basis(n)(_NODES) for n in (LANES - 2, LANES - 1)]
)

# ∫₀^∞ exp(δ·u − u²/2) du is √(π/2)·exp(δ²/2) + δ·Σ δ²ⁿ/(2n + 1)!!. Both parts go by powers of δ².
EVEN_MOMENT = tuple(math.sqrt(math.pi / 2) / (2**n * math.factorial(n)) for n in range(14))
ODD_MOMENT = tuple(1 / math.prod(range(1, 2 * n + 2, 2)) for n in range(14))


def _odd_lagrange(lowest: int) -> np.ndarray:
    """Row j has the powers xˡᵒʷᵉˢᵗ, xˡᵒʷᵉˢᵗ⁺², … of the polynomial that is 1 at node j alone.

    The nodes are the grid's first, in steps from the boundary. Fractions keep the sums exact.
    """
    nodes = [Fraction(2 * j + 1, 2) for j in range(LANES)]
    rows = []
    for own in nodes:
        row = np.array([own**-lowest])
        for other in nodes:
            if other != own:
                factor = np.array([-(other**2), Fraction(1)]) / (own**2 - other**2)
                row = polynomial.polymul(row, factor)
        rows.append(row)
    return np.array(rows)


def _end_weights() -> Floats:
    """What the midpoint rule must add at its first nodes, to be exact for x³, x⁵ and so on.

    By Euler and Maclaurin, it falls short of the integral of xᵖ by Bₚ₊₁(½)/(p + 1).
    """
    bernoulli = [Fraction(1)]
    for n in range(1, 2 * LANES + 3):
        bernoulli.append(
            -sum(math.comb(n + 1, k) * bernoulli[k] for k in range(n)) / Fraction(n + 1)
        )
    orders = range(4, 2 * LANES + 3, 2)
    shortfalls = [(Fraction(2, 2**n) - 1) * bernoulli[n] / n for n in orders]
    return (_odd_lagrange(3) @ np.array(shortfalls)).astype(float)


END_WEIGHTS = _end_weights()
TO_POWERS = _odd_lagrange(1).astype(float).ravel()  # LANES powers for each node
FROM_POWERS = _odd_lagrange(1).astype(float).T.ravel()  # LANES nodes for each power


def sines() -> Floats:
    """For each size of grid in turn, sin(kπx) at its nodes, with a row for each k from 1."""
    orders = np.arange(1, LANES + 1)[:, None]
    sizes = range(LANES, MOST_NODES + 1, LANES)
    return np.concatenate(
        [np.sin(np.pi * orders * (np.arange(n) + 0.5) / n).ravel() for n in sizes]
    )


SINES = MOST_NODES * (MOST_NODES + LANES) // 2  # how many those are
