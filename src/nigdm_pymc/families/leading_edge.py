"""Spotting, before sampling, a fast task that needs `st`.

With t constant the density rises sharply from it. Each very fast response is then either a
guess or a decision, and the posterior of t has a mode for each way of dividing them.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ..arrays import Values
from ..diffusion.processes import NIGDM
from ..likelihood.limits import ST
from ..likelihood.pointwise import evaluate

# The leading edge is sharp if this share of the trials has a decision time below this many seconds.
# That time is 0.02 to 0.04 s in lexical decisions, and above 0.09 s in slow value-based choices.
_SHARE, _SHARP = 0.02, 0.06
_GAIN = 3.0  # the rise in log-likelihood that counts as asking for st
# (st, the shift in t that goes with it)
_TRIED = ((0.02, 0.0), (0.05, 0.0), (0.05, 0.005), (0.1, 0.01), (0.1, 0.02))
_MOST_TRIALS = 50_000


def st_notice(table: pd.DataFrame, inputs_at_mode: Callable[[pd.DataFrame], Values]) -> str:
    """What to tell the user, or nothing."""
    answered = table[table["response"] != 0]
    trials = answered.iloc[:: 1 + len(answered) // _MOST_TRIALS]
    p = inputs_at_mode(trials) | {name: trials[name].to_numpy(float) for name in ("rt", "response")}
    if np.quantile(p["rt"] - p["t"], _SHARE) > _SHARP:
        return ""
    spread = [
        {"st": np.minimum(st, ST.widest(p["t"])), "t": p["t"] + shift} for st, shift in _TRIED
    ]
    gain = (
        max(evaluate(NIGDM, p | change)[0].sum() for change in spread) - evaluate(NIGDM, p)[0].sum()
    )
    if gain < _GAIN:
        return ""
    return (
        "This looks like a fast task whose non-decision time varies: a rough value of st raises "
        f"the log-likelihood by {gain:,.0f}. With st fixed at 0 the fit may not converge, and sn "
        "may stand in for it. Estimate it with st='1' (--st 1)."
    )
