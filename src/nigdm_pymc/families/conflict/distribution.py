"""Choices and response times in a conflict task, as a PyMC distribution."""

from typing import Any

import numpy as np

from ...pymc_backend.distribution import TrialsDistribution, check_keywords
from ...pymc_backend.random_variable import TrialsRV
from ...support.arrays import Tensor
from .process import CONFLICT


class Conflict(TrialsDistribution):
    """The diffusion model for conflict tasks.

    At decision time T a pulse adds pulse·(T/pulse_time)·exp(1 − T/pulse_time) to the evidence.
    `pulse` is positive towards the upper boundary, so multiply it by each trial's sign. The other
    parameters are those of `NIGDM`, without `sn` and `sz`.

    Each distinct `a`, `z`, `pulse`, `pulse_time` and `collapse` needs a solution of the model's
    equations. Neighbouring trials share theirs, so keep each subject's trials together.
    """

    rv_op = TrialsRV(CONFLICT)

    @classmethod
    def dist(
        cls,
        *,
        v: Any,
        a: Any,
        t: Any,
        pulse: Any,
        pulse_time: Any,
        z: Any = 0.5,
        sv: Any = 0,
        st: Any = 0,
        collapse: Any = 0,
        lapse: Any = 0,
        lapse_max: Any = None,
        deadline: Any = np.inf,
        **keywords: Any,
    ) -> Tensor:
        """The distribution as a variable outside any model, as for `pm.draw` or `pm.logp`."""
        given = {"v": v, "a": a, "t": t, "pulse": pulse, "pulse_time": pulse_time, "z": z}
        given |= {"sv": sv, "st": st, "collapse": collapse}
        given |= {"lapse": lapse, "lapse_max": lapse_max, "deadline": deadline}
        check_keywords(keywords, given)
        return cls._from(given, keywords)
