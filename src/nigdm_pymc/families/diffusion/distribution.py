"""Choices and response times as PyMC distributions. The last axis of a value is (rt, response)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ...likelihood.graph import is_zero
from ...likelihood.process import Process
from ...likelihood.ranges import Ranges
from ...pymc_backend.distribution import (
    as_double,
    belief_parts,
    check_keywords,
    check_numbers,
    check_trials,
)
from ...pymc_backend.random_variable import TrialsRV
from ...support.arrays import Tensor
from ...support.parameters import PARAMETERS
from . import process as processes
from .density import require_lapse_max
from .nig import Belief
from .parameters import BELIEFS


class TrialsDistribution(pm.Continuous):
    """What the distributions of (rt, response) share. Subclasses set `rv_op` and `dist`."""

    def __new__(cls, name: str, *arguments: Any, observed: Any = None, **keywords: Any) -> Any:
        cls._check(observed, keywords)
        return super().__new__(cls, name, *arguments, observed=observed, **keywords)

    @classmethod
    def _check(cls, observed: Any, keywords: Mapping[str, Any]) -> None:
        check_trials(observed, keywords.get("deadline"))

    @classmethod
    def _from(
        cls, given: Mapping[str, Any], keywords: Mapping[str, Any], process: Process | None = None
    ) -> Tensor:
        process = process or cls.rv_op.process
        values = process.neutral | {k: value for k, value in given.items() if value is not None}
        values = {name: values.get(name) for name in process.ranges.parameters}
        check_numbers(values, keywords.get("shape"), process.ranges)
        require_lapse_max(is_zero(as_double(values["lapse"])), given.get("lapse_max"))
        return super().dist([as_double(value) for value in values.values()], **keywords)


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
    """The plain diffusion model, with drift `v` and noise `s` on every trial."""

    @classmethod
    def dist(cls, *, v: Any, a: Any, t: Any, z: Any = 0.5, s: Any = 1, **keywords: Any) -> Tensor:
        given = {"v": v, "a": a, "t": t, "z": z, "s": s}
        check_keywords(keywords, given)
        check_numbers(given, keywords.get("shape"), Ranges())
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
        given = {"a": a, "t": t, "z": z, "rate": rate, "st": st}
        given |= {"lapse": lapse, "lapse_max": lapse_max, "deadline": deadline}
        check_keywords(keywords, ["belief_1", "belief_2", *given])
        parts = belief_parts("belief_1", belief_1) + belief_parts("belief_2", belief_2)
        return cls._from(given | dict(zip(BELIEFS, parts, strict=True)), keywords)
