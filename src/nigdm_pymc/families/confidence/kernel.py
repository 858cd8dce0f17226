"""The kernel: the diffusion's density times the probability of the rating, with every partial."""

import numpy as np

from ...compiled.elementary import log
from ...compiled.jit import Block, Symbol, inline, padded, step
from ...likelihood.block import DENSITY, LOG_ZERO, RATING, SHARED, trial_block
from ...likelihood.ranges import ST
from ..diffusion.nigdm_kernel import boundaries_valid, load_time
from ..diffusion.passage import new_rows, passage_density
from ..diffusion.time_average import time_average
from .criteria import part_of_gap
from .inputs import BEFORE_CRITERIA, own_inputs
from .parameters import MOST_RATINGS
from .rating_kernel import FAR, add_rating, new_rated
from .window import rated_window

_BEFORE = (*SHARED, "rating", *BEFORE_CRITERIA)
_MEDIANS = len(_BEFORE)  # where the pair of medians stands. Gap j's pair is 2·j further on.
_FIRST_OWN = RATING + 1
_DRIFT = _BEFORE.index("v")
_POST_TIME = _BEFORE.index("post_time")
_WEIGHT = _BEFORE.index("weight")
_OWN = own_inputs(MOST_RATINGS)
_LEAST = np.nan_to_num([parameter.lower for parameter in _OWN.values()])
_MOST = np.nan_to_num([parameter.upper for parameter in _OWN.values()])

_st_fits = inline(ST.constraint.holds)
_part_of_gap = inline(part_of_gap)


@step
def _require_within(b: Block, count: int, input_index: int, least: float, most: float) -> None:
    """It counts first, since only that loop is vectorised."""
    values = b.inputs[input_index]
    within = 0
    for i in range(padded(count)):
        within += (values[i] >= least) & (values[i] <= most)
    for i in range(padded(count) if within < padded(count) else 0):
        b.valid[i] = b.valid[i] if least <= values[i] <= most else 0.0


@step
def _check_ranges(b: Block, count: int, ratings: int, side: int) -> None:
    for i in range(padded(count)):
        b.valid[i] = 1.0 if boundaries_valid(b, i) else 0.0
    for i in range(padded(count)):
        b.valid[i] = b.valid[i] if _st_fits(b.st[i], b.t[i]) else 0.0
    for k in range(_DRIFT, _MEDIANS + 2 * (ratings - 1)):
        _require_within(b, count, k, _LEAST[k - _FIRST_OWN], _MOST[k - _FIRST_OWN])
    if side == DENSITY:
        _require_within(b, count, RATING, -0.5, ratings + 0.5)


@step
def _load_rows(b: Block, rows: Block, count: int, side: int) -> None:
    """The upper boundary is the lower one of the mirrored process."""
    rows.memory[0] = b.memory[0]
    for i in range(padded(count)):
        rows.v[i] = -b.response[i] * b.v[i]
        rows.a[i] = b.a[i]
        rows.sv[i] = b.sv[i]
        rows.sn[i] = 0.0
        rows.sw[i] = 0.0
    for i in range(padded(count)):
        load_time(b, rows, i, b.valid[i] > 0.0, b.t[i] + b.delay[i], b.st[i], 0.0, side)


@step
def _store_rows(b: Block, rows: Block, count: int) -> None:
    for i in range(padded(count)):
        b.log_f[i] = rows.log_f[i]
        b.d_rt[i] = rows.d_time[i]
        b.d_delay[i] = -rows.d_time[i]
        b.d_st[i] = rows.d_st[i]
        b.d_v[i] = -b.response[i] * rows.d_v[i]
        b.d_z[i] = -b.response[i] * rows.d_w[i]
        b.d_sv[i] = rows.d_sv[i]
        b.d_a[i] = rows.d_a[i]
        b.d_rating[i] = 0.0


@inline
def _rating(b: Block, i: int) -> float:
    """A whole number, also in a difference that stands for a second derivative."""
    return float(np.floor(b.rating[i] + 0.5))


@step
def _load_rated(b: Block, r: Block, count: int, ratings: int) -> int:
    """Say whether the block is of 2DSD, and wants no partial that 2DSD lacks."""
    others = 0
    for input_index in range(_WEIGHT, _MEDIANS):
        others += b.wanted[input_index] > 0.0
    for i in range(padded(count)):
        others += (b.weight[i] != 1.0) | (b.time_power[i] != 0.0)
    for i in range(padded(count)):
        r.post_time[i] = b.post_time[i]
        r.weight[i] = b.weight[i]
        r.noise[i] = b.visibility_noise[i]
        r.visibility_sv[i] = b.visibility_sv[i]
        r.power[i] = b.time_power[i]
    for i in range(padded(count)):
        upper = b.criteria_upper[i]
        lower = b.criteria_lower[i]
        r.low[i] = r.high[i] = upper if b.response[i] > 0.0 else lower
    for gap in range(1, ratings - 1):
        k = np.uintp(_MEDIANS + 2 * gap)
        for i in range(padded(count)):
            upper = b.inputs[k, i]
            lower = b.inputs[k + np.uintp(1), i]
            size = upper if b.response[i] > 0.0 else lower
            r.low[i] += size * _part_of_gap(_rating(b, i) - 1.0, gap, ratings)
            r.high[i] += size * _part_of_gap(_rating(b, i), gap, ratings)
    for i in range(padded(count)):
        rating = _rating(b, i)
        r.low[i] = r.low[i] if rating > 1.0 else -FAR
        r.high[i] = r.high[i] if (rating > 0.0) & (rating < ratings) else FAR
    return int(others == 0)


@step
def _store_rated(b: Block, r: Block, count: int, ratings: int, is_2dsd: int) -> None:
    for i in range(padded(count)):
        b.d_post_time[i] = r.d_post_time[i]
        b.d_weight[i] = 0.0 if is_2dsd else r.d_weight[i]
        b.d_visibility_noise[i] = 0.0 if is_2dsd else r.d_noise[i]
        b.d_visibility_sv[i] = 0.0 if is_2dsd else r.d_visibility_sv[i]
        b.d_time_power[i] = 0.0 if is_2dsd else r.d_power[i]
    for i in range(padded(count)):
        partial = r.d_low[i] + r.d_high[i]
        b.d_criteria_upper[i] = partial if b.response[i] > 0.0 else 0.0
        b.d_criteria_lower[i] = 0.0 if b.response[i] > 0.0 else partial
    for gap in range(1, ratings - 1):
        k = np.uintp(_MEDIANS + 2 * gap)
        for i in range(padded(count)):
            partial = r.d_low[i] * _part_of_gap(_rating(b, i) - 1.0, gap, ratings)
            r.mass[i] = partial + r.d_high[i] * _part_of_gap(_rating(b, i), gap, ratings)
        for i in range(padded(count)):
            b.partials[k, i] = r.mass[i] if b.response[i] > 0.0 else 0.0
        for i in range(padded(count)):
            b.partials[k + np.uintp(1), i] = 0.0 if b.response[i] > 0.0 else r.mass[i]


@step
def _density(rows: Block, r: Block, count: int, is_2dsd: int) -> None:
    windows = 0
    for i in range(count):
        windows += rows.st[i] > 0.0
    if windows:
        rated_window(rows, r, count, is_2dsd)
        return
    passage_density(rows, count)
    add_rating(rows, r, count, is_2dsd)
    for i in range(padded(count)):
        rows.log_f[i] = rows.log_f[i] + log(r.mass[i]) if r.mass[i] > 0.0 else LOG_ZERO
        rows.d_st[i] = 0.0


def _confidence(b: Block, count: int, side: int) -> None:
    ratings = b.responses[1]
    rows = new_rows()
    _check_ranges(b, count, ratings, side)
    _load_rows(b, rows, count, side)
    if side == DENSITY:
        r = new_rated()
        is_2dsd = _load_rated(b, r, count, ratings)
        _density(rows, r, count, is_2dsd)
        _store_rated(b, r, count, ratings, is_2dsd)
    else:
        time_average(rows, count, side)
        for k in range(np.uintp(_POST_TIME), np.uintp(_MEDIANS + 2 * (ratings - 1))):
            for i in range(padded(count)):
                b.partials[k, i] = 0.0
    _store_rows(b, rows, count)


KERNEL = Symbol(_confidence, trial_block(("rating", *_OWN)), int, int)
