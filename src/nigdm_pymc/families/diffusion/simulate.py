"""Tables of simulated trials, and of the paths that the evidence took."""

import copy
import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from ...likelihood.censoring import Censoring
from ...support import limits
from ...support.arrays import Floats, Seed, generator
from ...support.errors import InputError, choices, counted, notify, require_count
from ...support.limits import require_within
from .density import complete
from .gridded import SAMPLINGS, walk_trials
from .process import NIGDM

type Parameters = Mapping[str, Floats]

MAX_TIME = 1000.0

# Kernels get about this much at a time, which bounds their memory and lets Ctrl-C through.
_BATCH_TRIALS = 2**16
_BATCH_STEPS = 10**7
_FEW_TRIALS = 2000
_NO_PATHS = np.empty((0, 3))


def simulate(
    n: int,
    *,
    sampling: str = "between",
    dt: float | None = None,
    max_time: float = MAX_TIME,
    random_seed: Seed = None,
    **parameters: Any,
) -> pd.DataFrame:
    """A table of `n` trials: `rt`, `response` and, for "between", the true `drift` and `noise`.

    The parameters are those of `NIGDM`, each a number or one value for each trial. An
    unanswered trial has `rt` NaN and `response` 0.

    `sampling` says when drift and noise are drawn: "between" once a trial, "conditioned" at
    every step from the NIG updated by the steps so far, and "independent" at every step from
    the unchanged NIG. `dt` is the step in seconds. Without it, "between" is simulated exactly.
    On a grid, a decision that takes longer than `max_time` seconds is unanswered.
    """
    rng = generator(random_seed)
    p = _checked(n, sampling, parameters)
    if dt is not None:
        drawn = _on_grid(rng, p, n, sampling, dt, max_time)
    elif sampling == "between":
        if max_time != MAX_TIME:
            notify(
                "max_time has no effect without dt. To leave slow trials unanswered, give deadline."
            )
        drawn = np.empty((n, 4))
        for part in _batches(n, _BATCH_TRIALS):
            drawn[part] = NIGDM.draws.many(rng, _rows(p, part))
    else:
        raise InputError(
            f"sampling='{sampling}' draws at every step, so give the step in seconds, "
            "such as dt=0.001."
        )
    rt, response, drift, noise = drawn.T[:4]
    lost = np.isnan(response)
    if lost.any():
        raise InputError(
            f"The drift times a is too large to compute with at position {np.argmax(lost)}. "
            "Use smaller values of v, sv or a."
        )
    rt, response = Censoring(NIGDM.responses).recorded(rt, response, p["deadline"])
    columns = {"rt": rt, "response": response.astype(np.int64)}
    if sampling == "between":
        columns |= {"drift": drift.copy(), "noise": noise.copy()}
    return pd.DataFrame(columns, copy=False)


def simulate_paths(
    n: int,
    *,
    sampling: str = "between",
    dt: float = 0.001,
    max_time: float = MAX_TIME,
    random_seed: Seed = None,
    **parameters: Any,
) -> pd.DataFrame:
    """Every step of `n` decisions: `trial`, `time`, `evidence`, `drift` and `noise`.

    The arguments are those of `simulate`, and the same ones give the same decisions. `time`
    runs from the start of the decision, so `t` may be left out. `drift` and `noise` belong to
    the step that led to a row, and are NaN in a trial's first.
    """
    rng = generator(random_seed)
    p = _checked(n, sampling, {"t": 0.0} | parameters)
    steps = _most_steps(dt, max_time)
    _require_rows(n * (_mean_steps(p, n, sampling, dt, steps) + 1))
    # One run counts the rows, and a second from the same state fills them in.
    rehearsal = _on_grid(copy.deepcopy(rng), p, n, sampling, dt, max_time)
    lengths = rehearsal[:, 4].astype(np.int64) + 1
    _require_rows(int(lengths.sum()))
    starts = np.cumsum(lengths) - lengths
    paths = np.empty((lengths.sum(), 3))
    for part in _batches(n, _BATCH_TRIALS):
        room = paths[starts[part.start] :]
        walk_trials(rng, _rows(p, part), SAMPLINGS.index(sampling), float(dt), steps, room)
    trial = np.repeat(np.arange(n), lengths)
    columns = {"trial": trial, "time": (np.arange(len(trial)) - starts[trial]) * float(dt)}
    columns |= zip(("evidence", "drift", "noise"), paths.T, strict=True)
    return pd.DataFrame(columns, copy=False)


def _checked(n: int, sampling: str, parameters: Mapping[str, Any]) -> Parameters:
    require_count("n", n, 1, limits.SIMULATED_TRIALS.most)
    if sampling not in SAMPLINGS:
        raise InputError(f"There is no sampling '{sampling}'. {choices(sampling, SAMPLINGS)}")
    p = complete(parameters)
    for name, value in p.items():
        if value.shape not in ((), (n,)):
            raise InputError(
                f"{name} must be one number, or one for each of the {counted(n, 'trial')}, "
                f"but its shape is {value.shape}."
            )
    return p


def _batches(n: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def _rows(p: Parameters, part: slice) -> Floats:
    values = {name: value[part] if value.ndim else value for name, value in p.items()}
    return NIGDM.rows(values, part.stop - part.start, "deadline")


def _most_steps(dt: Any, max_time: Any) -> int:
    """The steps that one trial may take."""
    for name, value in (("dt", dt), ("max_time", max_time)):
        if isinstance(value, bool) or not isinstance(value, Real) or not float(value) > 0:
            raise InputError(f"{name} must be a number of seconds above 0, not {value!r}.")
    if dt > max_time or math.isinf(dt):
        raise InputError(f"dt ({dt:g}) must be finite and at most max_time ({max_time:g}).")
    return int(min(max_time / dt * (1 + 1e-12), 2**62))  # 0.3/0.1 is just below 3


def _mean_steps(p: Parameters, n: int, sampling: str, dt: float, steps: int) -> float:
    """About how many steps a trial will take, judged from a few exact trials."""
    rng = np.random.default_rng(0)  # its own, so that a refusal does not depend on the seed
    some = rng.integers(n, size=_FEW_TRIALS)
    few = {name: value[some] if value.ndim else value for name, value in p.items()}
    left_out = ["t", "st", "lapse"]
    if sampling == "independent":  # its variation averages out within a trial
        left_out += ["sv", "sn"]
    rows = NIGDM.rows({**few, **dict.fromkeys(left_out, 0.0)}, _FEW_TRIALS)
    times = np.minimum(np.nan_to_num(NIGDM.draws.many(rng, rows)[:, 0]), few["deadline"])
    with np.errstate(over="ignore"):
        return float(np.minimum(times / dt + 1, steps).mean())


def _require_rows(rows: float) -> None:
    require_within(
        limits.PATH_ROWS,
        rows,
        "These paths would have about",
        "Ask for fewer trials or a larger dt, or use simulate, which keeps only the outcomes.",
    )


def _on_grid(
    rng: Generator, p: Parameters, n: int, sampling: str, dt: float, max_time: float
) -> Floats:
    """The columns of `walk_trials`."""
    steps = _most_steps(dt, max_time)
    mean_steps = _mean_steps(p, n, sampling, dt, steps)
    require_within(
        limits.STEPS,
        n * mean_steps,
        f"With dt={dt:g}, {counted(n, 'trial')} would take about",
        "Ask for fewer trials or a larger dt.",
    )
    drawn = np.empty((n, 5))
    for part in _batches(n, min(math.ceil(_BATCH_STEPS / mean_steps), _BATCH_TRIALS)):
        rows = _rows(p, part)
        drawn[part] = walk_trials(rng, rows, SAMPLINGS.index(sampling), float(dt), steps, _NO_PATHS)
    rt = drawn[:, 0]
    response = drawn[:, 1]
    cut = np.count_nonzero((response == 0) & (rt < p["deadline"]))
    if cut:
        notify(
            f"{cut:,} of {counted(n, 'trial')} had not reached a boundary by max_time "
            f"({max_time:g} s) and {'is' if cut == 1 else 'are'} unanswered. "
            "Raise max_time to let every decision finish."
        )
    return drawn
