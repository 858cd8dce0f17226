"""Races among two to ten responses, as PyMC distributions of (rt, response)."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt

from ...likelihood.ranges import Ranges
from ...likelihood.responses import numbered_codes
from ...pymc_backend.distribution import (
    TrialsDistribution,
    as_double,
    check_keywords,
    check_trials,
    is_symbolic,
)
from ...pymc_backend.random_variable import TrialsRV
from ...support import limits
from ...support.arrays import Tensor, as_numbers
from ...support.errors import InputError, listing
from .process import KINDS, RaceProcess


def _last_length(x: Tensor) -> int:
    """PyMC's `dims` give a length that is not part of a variable's type."""
    if not x.ndim:
        return 1
    return int(x.type.shape[-1] or x.shape[-1].eval(mode="FAST_COMPILE"))


def _process(accumulators: str, given: Mapping[str, Any]) -> RaceProcess:
    """The race with as many accumulators as the parameters' last axes have entries."""
    each = KINDS[accumulators].each
    lengths = {}
    for name in each:
        value = given.get(name)
        if value is None:
            continue
        if not is_symbolic(value):
            value = as_numbers(name, value)
        lengths[name] = _last_length(as_double(value))
    counts = set(lengths.values()) - {1}
    if len(counts) != 1 or max(counts) > limits.RESPONSES.most:
        found = listing(f"{name} has {length}" for name, length in lengths.items())
        raise InputError(
            f"The last axis of {listing(each)} runs over the accumulators, of which there must be "
            f"2 to {limits.RESPONSES.most}, but {found}. Give v a value for each response, as in "
            "v=[2, 1, 1]. A number serves all of them, and a value for each trial needs a last "
            "axis of 1, as in a[:, None]."
        )
    return RaceProcess(accumulators, numbered_codes(max(counts)))


def _variable(accumulators: str, *inputs: Tensor, rng: Any = None, **keywords: Any) -> Tensor:
    """The number of inputs tells the number of accumulators."""
    counts = range(2, limits.RESPONSES.most + 1)
    ops = (TrialsRV(RaceProcess(accumulators, numbered_codes(k))) for k in counts)
    op = next(op for op in ops if len(op.parameters) == len(inputs))
    rng = pt.random.shared_rng(seed=None) if rng is None else rng
    return op(*inputs, rng=rng, return_next_rng=True, **keywords)[1]


class _RaceDistribution(TrialsDistribution):
    accumulators: str

    @classmethod
    def _check(cls, observed: Any, keywords: Mapping[str, Any]) -> None:
        responses = _process(cls.accumulators, keywords).responses
        check_trials(observed, keywords.get("deadline"), responses)

    @classmethod
    def _of_each(cls, given: dict[str, Any], keywords: Mapping[str, Any]) -> Tensor:
        check_keywords(keywords, given)
        process = _process(cls.accumulators, given)
        for name in process.kind.each:
            value = given.pop(name)
            if value is None:
                raise InputError(f"Give a value for {name}.")
            if is_symbolic(value):
                value = pt.as_tensor(value)
            else:
                value = as_numbers(name, value)
                Ranges(process.kind.parameters).check({name: value})
            last = _last_length(as_double(value)) - 1
            for k, own in enumerate(process.inputs_of(name)):
                given[own] = value[..., min(k, last)] if value.ndim else value
        return cls._from(given, keywords, process)


class Race(_RaceDistribution):
    """A race of diffusing accumulators, with responses from 1 to K.

    Each starts at a distance `a` from its threshold. On each trial it draws its own precision 1/ς²
    from a Gamma with mean 1 and SD `sn`, and its own drift from Normal(v, (sv·ς)²). With `sv` and
    `sn` at 0 this is the racing diffusion model. The last axis of `v`, `a`, `sv` and `sn` runs over
    the accumulators, and a number serves all. The other parameters are those of `NIGDM`.

    If every drift can be negative, no response may ever come. That trial is (deadline, 0), which
    without a deadline is (inf, 0). The density is not conditioned on a response.
    """

    accumulators = "diffusion"
    rv_op = staticmethod(functools.partial(_variable, accumulators))

    @classmethod
    def dist(
        cls,
        *,
        v: Any,
        a: Any,
        t: Any,
        sv: Any = 0,
        sn: Any = 0,
        st: Any = 0,
        lapse: Any = 0,
        lapse_max: Any = None,
        deadline: Any = np.inf,
        **keywords: Any,
    ) -> Tensor:
        """The distribution as a variable outside any model, as for `pm.draw` or `pm.logp`."""
        given = {"v": v, "a": a, "t": t, "sv": sv, "sn": sn, "st": st}
        given |= {"lapse": lapse, "lapse_max": lapse_max, "deadline": deadline}
        return cls._of_each(given, keywords)


class LBA(_RaceDistribution):
    """The linear ballistic accumulator model, with responses from 1 to K.

    Each accumulator starts uniformly between 0 and `start`, and has its threshold at `start + a`.
    Its drift is Normal(v, sv²), cut to positive values. The last axis of `v`, `a`, `start` and `sv`
    runs over the accumulators, and a number serves all. Only their ratios matter, so fix one, as
    `sv=1` does. The other parameters are those of `NIGDM`.
    """

    accumulators = "ballistic"
    rv_op = staticmethod(functools.partial(_variable, accumulators))

    @classmethod
    def dist(
        cls,
        *,
        v: Any,
        a: Any,
        start: Any,
        t: Any,
        sv: Any = 1,
        st: Any = 0,
        lapse: Any = 0,
        lapse_max: Any = None,
        deadline: Any = np.inf,
        **keywords: Any,
    ) -> Tensor:
        """The distribution as a variable outside any model, as for `pm.draw` or `pm.logp`."""
        given = {"v": v, "a": a, "start": start, "t": t, "sv": sv, "st": st}
        given |= {"lapse": lapse, "lapse_max": lapse_max, "deadline": deadline}
        return cls._of_each(given, keywords)
