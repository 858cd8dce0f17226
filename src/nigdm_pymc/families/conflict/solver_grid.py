"""The grid and the weights that the solver and its graph share.

The solver takes `a` for its unit of evidence, and a² for its unit of time. With collapse, its time
is the clock of `diffusion/clock.py`. docs/evidence/density.md has the method.
"""

import math

import numpy as np

# The nodes are evenly spaced in log time. They never move, so the solution is smooth in every
# parameter, and a slow trial only adds nodes at the end.
NODES = 112
STEP = 0.15
LAST_TIME = 60.0
TIMES = LAST_TIME * np.exp(STEP * (np.arange(NODES) - (NODES - 1.0)))
LOG_FIRST_TIME = math.log(TIMES[0])

# From this node on, the equations' kernel is the density between two boundaries, and not beside
# one. It then decays as the solution does, so that a late density keeps its relative accuracy.
FIRST_LATE_NODE = int(np.searchsorted(TIMES, 0.5))

# The integrand vanishes like a square root at the newest node. Three terms make the trapezoid rule
# exact for that root times a parabola (Navot 1961). The numbers are −ζ(−½), −ζ(−3/2) and −ζ(−5/2).
_ZETAS = (0.2078862249773545, 0.0254852018898330, -0.0085169287778503)
_CORRECTIONS = np.linalg.solve(np.vander(np.arange(3), increasing=True).T, _ZETAS)
# The newest node's own part is this times time^(3/2) times the pulse's second derivative.
OWN_WEIGHT = float(_CORRECTIONS[0]) * STEP**1.5 / (2 * math.sqrt(2 * math.pi))


def _by_lag() -> tuple[np.ndarray, np.ndarray]:
    lags = NODES - np.arange(2 * NODES)
    earlier = np.exp(-STEP * np.maximum(lags, 1))
    weights = np.where(lags > 0, STEP, 0.0)
    weights[[NODES - 1, NODES - 2]] *= 1 + _CORRECTIONS[1:] / np.sqrt([1, 2])
    return 1 - earlier, weights * earlier / (1 - earlier) ** 1.5


# Entry NODES − i + j is for node j in the equation of node i: the time between them as a share of
# the later one, and the weight, with the kernel's factor Δ^(−3/2) in the same unit.
ELAPSED, WEIGHTS = _by_lag()

# Between two nodes, the solution is the polynomial through this many around them.
STENCIL = 6
TO_POWERS = np.linalg.inv(np.vander(np.arange(STENCIL) - (STENCIL // 2 - 1.0), increasing=True))

# A pulse that overshoots a boundary can leave a ratio smaller than its error. It is kept positive,
# by a smooth floor of about this height.
LEAST_RATIO = 1e-4
# An earlier density is scaled up by at most the exponential of this, as it has underflowed by then.
LARGEST_EXPONENT = 600.0
