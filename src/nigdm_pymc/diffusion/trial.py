"""The NIGDM's kernel: from a block of trials to log-probabilities, with every partial."""

import math

from ..compiled.elementary import larger, smaller
from ..compiled.jit import Block, Symbol, inline, padded
from ..likelihood.block import DENSITY, EARLIER, LATER, shared_valid, trial_block
from ..likelihood.guesses import guess_of
from ..likelihood.limits import ST
from . import rules
from .inputs import NIGDM_INPUTS, SZ
from .passage import new_rows
from .start_average import start_average
from .window import window_density

_st_fits, _sz_fits = inline(ST.limit.holds), inline(SZ.limit.holds)


@inline
def boundaries_valid(b: Block, i: int) -> bool:
    """Whether the inputs that both diffusion processes have are in range."""
    process = (b.a[i] > 0.0) & (b.a[i] < math.inf) & (b.z[i] > 0.0) & (b.z[i] < 1.0)
    return process & shared_valid(b, i) & (abs(b.response[i]) == 1.0)


@inline
def load_time(b: Block, rows: Block, i: int, valid: bool, st: float, side: int) -> None:
    """Set a row's decision time and start. A time of NaN marks no decision, and costs no nodes."""
    time = smaller(b.rt[i] - b.t[i], rules.LONGEST_TIME)
    started = (side == LATER) | (time + 0.5 * st > rules.SHORTEST_TIME)
    finite = (side == EARLIER) | (time < rules.LONGEST_TIME)
    decides = valid & started & finite & (b.rt[i] == b.rt[i])
    b.valid[i], b.decides[i] = 1.0 if valid else 0.0, 1.0 if decides else 0.0
    rows.time[i] = larger(time, -1.0 - st) if decides else math.nan
    rows.w[i] = 1.0 - b.z[i] if b.response[i] > 0.0 else b.z[i]
    rows.st[i] = st if decides else 0.0


def _nigdm(b: Block, count: int, side: int) -> None:
    """The NIGDM. The upper boundary is the lower one of the mirrored process."""
    rows, windows = new_rows(), 0
    rows.memory[0] = b.memory[0]
    for i in range(padded(count)):
        sv, sn, sz, st = b.sv[i], b.sn[i], b.sz[i], b.st[i]
        spreads = (
            (sv >= 0.0) & (sv < math.inf) & (sn >= 0.0) & (sn < 1.0) & (sz >= 0.0) & (st >= 0.0)
        )
        fits = _sz_fits(sz, b.z[i]) & _st_fits(st, b.t[i])
        b.valid[i] = 1.0 if spreads & fits & (abs(b.v[i]) < math.inf) else 0.0
        rows.v[i], rows.sv[i], rows.sn[i] = -b.response[i] * b.v[i], sv, sn
        windows += st > 0.0
    for i in range(padded(count)):
        b.valid[i], rows.a[i] = b.valid[i] if boundaries_valid(b, i) else 0.0, b.a[i]
    for i in range(padded(count)):
        load_time(b, rows, i, b.valid[i] > 0.0, b.st[i], side)
        rows.sw[i] = b.sz[i] if b.decides[i] > 0.0 else 0.0
    if windows and side == DENSITY and b.memory[0]:
        for i in range(padded(count)):
            rows.floor[i] = b.st[i] * b.lapse[i] * guess_of(b.rt[i], b.lapse_max[i], DENSITY, 2)[0]
        window_density(rows, count)
    else:
        start_average(rows, count, side)
    for i in range(padded(count)):
        mirror = -b.response[i]
        b.log_f[i], b.d_rt[i], b.d_a[i] = rows.log_f[i], rows.d_time[i], rows.d_a[i]
        b.d_v[i], b.d_z[i] = mirror * rows.d_v[i], mirror * rows.d_w[i]
        b.d_sv[i], b.d_sn[i] = rows.d_sv[i], rows.d_sn[i]
        b.d_sz[i], b.d_st[i] = rows.d_sw[i], rows.d_st[i]


KERNEL = Symbol(_nigdm, trial_block(NIGDM_INPUTS), int, int)
