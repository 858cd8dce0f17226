"""Ratings say where the criteria lie within the distribution of confidence, and no more.

So the criteria must follow every parameter that moves or widens that distribution. The sampler is
told how, for a typical trial. The symbols are those of rating_kernel.py.

If one key gives both choice and rating, the times say what t and post_time add up to. So t follows.
"""

import math

from ...compiled.jit import Entry
from ...compiled.objective import Pointer, report, view
from ...likelihood.ridge import Ridge
from .parameters import VISIBILITY, gaps

_LEAST_VARIANCE = 1e-12
_SHORT = 0.03  # seconds, below which the t that is left levels off


@Entry
def _place(
    size: int, point_at: Pointer, outputs_at: Pointer, value_at: Pointer, _data: Pointer
) -> int:
    """The median follows the mean and the SD of confidence, and the log of a gap that of the SD."""
    a, post_time, weight, noise, visibility_sv, power, v, sv, time, rest = view(point_at, size)
    elapsed = time + post_time
    q = 1.0 + sv * sv * time
    # Errors count against the drift, and the share of correct responses less theirs is the tanh.
    drift = (v * math.tanh(0.5 * v * a) + 0.5 * sv * sv * a) / q
    mean = weight * (0.5 * a + post_time * drift) + (1.0 - weight) * v * elapsed
    variance = weight**2 * post_time * (1.0 + post_time * sv * sv / q)
    variance += (1.0 - weight) ** 2 * elapsed * (noise**2 + visibility_sv**2 * elapsed)
    growth = elapsed**power
    sd = math.sqrt(variance + _LEAST_VARIANCE) / growth
    outputs = view(outputs_at, size)
    outputs[0] = mean / growth
    outputs[1] = sd
    outputs[2] = math.log(sd)
    outputs[3] = 1.0
    left = 0.5 * (rest - post_time)
    t = left + math.sqrt(left * left + _SHORT * _SHORT)
    outputs[4] = math.log(t)
    outputs[5] = 1.0 / t
    return report(0.0, value_at)


def ridge_of(ratings: int, is_simultaneous: bool) -> Ridge:
    leaders = ("a", "post_time", "weight", *VISIBILITY, "time_power")
    followers = {"criteria": 0, **dict.fromkeys(gaps(ratings), 1)}
    return Ridge(leaders, ("v", "sv"), followers | ({"t": 2} if is_simultaneous else {}), _place)
