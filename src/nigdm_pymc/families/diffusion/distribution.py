"""Choices and response times as PyMC distributions. The last axis of a value is (rt, response)."""

from typing import Any

import numpy as np
import pytensor.tensor as pt

from ...likelihood.ranges import Ranges
from ...pymc_backend.distribution import (
    TrialsDistribution,
    as_double,
    check_keywords,
    check_numbers,
)
from ...pymc_backend.random_variable import TrialsRV
from ...support.arrays import Tensor
from ...support.errors import InputError
from . import process as processes
from .nig import Belief
from .parameters import PARAMETERS
from .two_option import BELIEFS


class NIGDM(TrialsDistribution):
    """The Normal-Inverse-Gamma diffusion model.

    Evidence starts at z·a and diffuses until it reaches 0 (response −1) or a (response 1).
    Each trial draws its precision 1/ς² from a Gamma with mean 1 and SD `sn`, and its drift
    from Normal(v, (sv·ς)²). `sz` and `st` are the full widths of uniform variation in z and t.
    With `collapse`, the boundaries move linearly inwards, and meet after 1/collapse seconds.

    With probability `lapse` a trial is a guess, at a time uniform on (0, `lapse_max`).
    A trial with no response by `deadline` has the value (deadline, 0).
    """

    rv_op = TrialsRV(processes.NIGDM)

    @classmethod
    def dist(
        cls,
        *,
        v: Any,
        a: Any,
        t: Any,
        z: Any = 0.5,
        sv: Any = 0,
        sn: Any = 0,
        sz: Any = 0,
        st: Any = 0,
        collapse: Any = 0,
        lapse: Any = 0,
        lapse_max: Any = None,
        deadline: Any = np.inf,
        **keywords: Any,
    ) -> Tensor:
        """The distribution as a variable outside any model, as for `pm.draw` or `pm.logp`."""
        given = {"v": v, "a": a, "t": t, "z": z, "sv": sv, "sn": sn, "sz": sz, "st": st}
        given |= {
            "collapse": collapse,
            "lapse": lapse,
            "lapse_max": lapse_max,
            "deadline": deadline,
        }
        check_keywords(keywords, given)
        return cls._from(given, keywords)


class Wiener(TrialsDistribution):
    """The plain diffusion model, with drift `v` and noise `s` on every trial.

    Evidence starts at z·a, and `t` is the non-decision time. A value is (rt, response), with the
    response 1 at `a` and −1 at 0. Only v/s and a/s matter, so do not estimate all three.
    """

    @classmethod
    def dist(cls, *, v: Any, a: Any, t: Any, z: Any = 0.5, s: Any = 1, **keywords: Any) -> Tensor:
        """The distribution as a variable outside any model, as for `pm.draw` or `pm.logp`."""
        given = {"v": v, "a": a, "t": t, "z": z, "s": s}
        check_keywords(keywords, given)
        check_numbers(given, keywords.get("shape"), Ranges(PARAMETERS))
        v = as_double(v)
        a = as_double(a)
        noise = as_double(s)
        # Only v/s and a/s matter. A noise out of range makes a out of range too.
        valid = PARAMETERS["s"].allows(noise)
        noise = pt.switch(valid, noise, 1.0)
        process = {"v": v / noise, "a": pt.switch(valid, a / noise, -1.0), "t": t, "z": z}
        return NIGDM._from(process, keywords)


class TwoOptionNIGDM(TrialsDistribution):
    """A choice between two options, each with an NIG belief about its reward.

    A trial draws a mean m and a variance σ² from each belief, and diffuses with drift
    rate·(m₁ − m₂) and squared noise rate·(σ₁² + σ₂²). Option 1 is the upper boundary.
    The other parameters are those of `NIGDM`.
    """

    rv_op = TrialsRV(processes.TWO_OPTION)

    @classmethod
    def dist(
        cls,
        *,
        belief_1: Belief,
        belief_2: Belief,
        a: Any,
        t: Any,
        z: Any = 0.5,
        rate: Any = 1,
        st: Any = 0,
        lapse: Any = 0,
        lapse_max: Any = None,
        deadline: Any = np.inf,
        **keywords: Any,
    ) -> Tensor:
        """The distribution as a variable outside any model, as for `pm.draw` or `pm.logp`."""
        given = {"a": a, "t": t, "z": z, "rate": rate, "st": st}
        given |= {"lapse": lapse, "lapse_max": lapse_max, "deadline": deadline}
        check_keywords(keywords, ["belief_1", "belief_2", *given])
        parts = belief_parts("belief_1", belief_1) + belief_parts("belief_2", belief_2)
        return cls._from(given | dict(zip(BELIEFS, parts, strict=True)), keywords)


def belief_parts(name: str, belief: Any) -> tuple[Any, ...]:
    """The four parameters of the belief that was given as the argument `name`."""
    if not isinstance(belief, tuple | list) or len(belief) != len(Belief._fields):
        raise InputError(f"{name} must be a Belief(mu, kappa, alpha, beta).")
    return tuple(belief)
