"""Censoring and truncation: deadlines, a no-go response, and cut-offs.

These rules serve every process, on NumPy arrays and on PyTensor variables alike.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..support.arrays import Floats, Values
from ..support.errors import InputError
from .block import DENSITY, SURVIVAL
from .contaminants import LogProbability, contaminated, log_contaminated
from .responses import Responses

MOST_REDRAWS = 20_000


class Tails(NamedTuple):
    """An event, as a signed sum of P(response after time). The last axis is the terms."""

    time: Any
    response: Any
    sign: Any


def _tails(terms: Sequence[tuple[Any, int, Any]], deadlines: Any, maths: Any, never: bool) -> Tails:
    """From (time, response, sign). A term that counts for nothing gets response 0."""
    zero = maths.zeros_like(deadlines)
    time, response, sign = (maths.stack([x[k] + zero for x in terms], axis=-1) for k in range(3))
    sign = sign if never else maths.where(time < math.inf, sign, 0.0)
    counts = abs(sign) > 0
    tails = Tails(maths.where(counts, time, 0.0), response * counts, sign)
    if maths is not np:
        return tails
    return Tails(*(x[..., sign.reshape(-1, len(terms)).any(axis=0)] for x in tails))


def _log_event(
    tails: Tails, wanted: Any, of: LogProbability, p: Mapping[str, Any], maths: Any
) -> Any:
    """It is −inf where it is not `wanted`, at no cost: kernels skip a response of 0."""
    inputs = {name: x[..., None] for name, x in p.items()}
    terms = of(
        inputs | {"rt": tails.time, "response": tails.response * wanted[..., None]}, SURVIVAL
    )
    largest = maths.max(terms, axis=-1, keepdims=True)
    # An impossible event gets harmless terms, since a NaN would reach the gradient.
    possible = largest > -math.inf
    scaled = maths.exp(maths.where(possible, terms, 0.0) - maths.where(possible, largest, 0.0))
    total = maths.sum(maths.where(possible, tails.sign, 1.0) * scaled, axis=-1)
    return largest[..., 0] + maths.log(total)


def _is_one_number(x: Any) -> bool:
    return x.size == 1 if isinstance(x, np.ndarray) else all(x.broadcastable)


def is_unanswered(rt: Any, response: Any, deadline: Any, no_go: int) -> Any:
    return (response == 0) | (rt > deadline) | (response == no_go)


def is_outside(rt: Any, low: float, high: float) -> Any:
    return (rt < low) | (rt > high)


@dataclass(frozen=True)
class Censoring:
    """The response `no_go` has no time, and times outside `rt_range` are left out.

    With `waits`, so is a trial that has no deadline and would never end. `contaminants` names
    those parameters of contaminants.py that the trials have.
    """

    responses: Responses
    no_go: int | None = None
    rt_range: tuple[float, float] | None = None
    waits: bool = field(default=False, kw_only=True)
    contaminants: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def omits(self) -> bool:
        """Whether a trial may get no response, whatever its decision."""
        return "omission" in self.contaminants

    @property
    def timed(self) -> list[int]:
        """The responses that have a time."""
        return [code for code in self.responses.codes if code != self.no_go]

    @property
    def window(self) -> tuple[float, float]:
        return self.rt_range or (0.0, math.inf)

    def outside(self, rt: Any) -> Any:
        return is_outside(rt, *self.window)

    @property
    def leaves_out(self) -> bool:
        """Whether the trials that are recorded are only some of those that could occur."""
        return bool(self.rt_range) or self.waits

    def _terms(self, codes: Sequence[int]) -> list[tuple[int, int]]:
        """The responses whose tails must be computed, and how often each counts."""
        return (
            [(codes[0], len(codes))] if self.responses.tails_are_pooled else [(r, 1) for r in codes]
        )

    @property
    def _omission(self) -> list[tuple[float, int, int]]:
        return [(0.0, 0, 1)] if self.omits else []

    def _is_endless(self, deadlines: Any, maths: Any) -> Any:
        """Whether a trial is left out if its decision never ends."""
        return maths.isinf(deadlines) & np.bool_(self.waits)

    def unanswered(self, deadlines: Any, maths: Any = np) -> Tails:
        """The event that no response is recorded, with S(r, T) = P(response r, after T):

        Σ over timed r of S(r, deadline) + S(no-go, 0) + P(omission)
        """
        is_endless = self._is_endless(deadlines, maths)
        terms: list[tuple[Any, int, Any]] = []
        for response, count in self._terms(self.responses.codes):
            time = deadlines if response in self.timed else 0.0
            terms.append((time, response, maths.where(is_endless, 0.0, count)))
        return _tails([*terms, *self._omission], deadlines, maths, self.responses.may_never_come)

    def cuts(self, deadlines: Floats) -> Any:
        """Whether a trial with each deadline could have been left out."""
        low, high = self.window
        return (low > 0) | (high < deadlines) | (self.waits & np.isinf(deadlines))

    def kept(self, deadlines: Any, maths: Any = np) -> Tails:
        """The event that a trial is not left out: it is unanswered, or within the window.

            Σ over timed r of S(r, low) − S(r, high) + S(r, deadline), + S(no-go, 0) + P(omission)

        The second and third terms cancel if the deadline comes before `high`. The third is absent
        if the trials that never end are left out.
        """
        low, high = self.window
        is_endless = self._is_endless(deadlines, maths)
        ends_at_high = is_endless | (high < deadlines)
        counts_late = ends_at_high & ~is_endless
        terms: list[tuple[Any, int, Any]] = [(0.0, self.no_go, 1)] if self.no_go else []
        for response, count in self._terms(self.timed):
            terms.append((maths.minimum(low, deadlines), response, count))
            terms.append((high, response, maths.where(ends_at_high, -count, 0.0)))
            terms.append((deadlines, response, maths.where(counts_late, count, 0.0)))
        return _tails([*terms, *self._omission], deadlines, maths, self.responses.may_never_come)

    def log_probability(
        self, of: LogProbability, inputs: Mapping[str, Any], maths: Any = np
    ) -> Any:
        """Of each recorded trial. `inputs` has `rt`, `response`, `deadline` and the parameters.

        `summed.py` is the fast twin. A deadline that is a NumPy array spares terms that are 0.
        """
        p = dict(inputs)
        of = log_contaminated(of, self.contaminants, len(self.responses.codes), maths)
        rt = p.pop("rt")
        response = p.pop("response")
        deadline = p.pop("deadline")
        logp = of(p | {"rt": rt, "response": response}, DENSITY)
        known = isinstance(deadline, np.ndarray)
        can_omit = self.omits or self.no_go or not known or np.isfinite(deadline).any()
        can_omit = can_omit or (self.responses.may_never_come and not self.waits)
        if not can_omit and not self.leaves_out:
            return logp
        timed = (rt <= deadline) & ~self.outside(rt) & maths.not_equal(response, self.no_go or 0)
        logp = maths.where(timed, logp, -math.inf)
        of_deadlines = np if known else maths
        omitted = maths.equal(response, 0) & (rt >= deadline) & (deadline > 0)
        if can_omit and (maths is not np or omitted.any()):
            tails = self.unanswered(deadline, of_deadlines)
            alike = all(map(_is_one_number, (deadline, *p.values())))  # then one event serves all
            event = _log_event(tails, np.array(True) if alike else omitted, of, p, maths)
            logp = maths.where(omitted, event, logp)
        if self.leaves_out:
            kept = _log_event(self.kept(deadline, of_deadlines), np.array(True), of, p, maths)
            logp = logp - maths.where(kept > -math.inf, kept, 0.0)
        return logp

    def recorded(self, rt: Floats, response: Floats, deadlines: Floats) -> tuple[Floats, Any]:
        """Times and responses, with NaN and 0 where none is recorded."""
        none = is_unanswered(rt, response, deadlines, self.no_go or 0)
        return np.where(none, np.nan, rt), np.where(none, 0, response)

    def draw(
        self,
        decide: Callable[[Any], Floats],
        deadlines: Floats,
        values: Values,
        rng: np.random.Generator,
    ) -> tuple[Floats, Floats]:
        """Recorded trials. `decide` simulates the rows that it is given, again if they were cut."""
        rates = {name: np.broadcast_to(values[name], len(deadlines)) for name in self.contaminants}
        rt = np.empty(len(deadlines))
        response = np.empty(len(deadlines))
        rows = np.arange(len(deadlines))
        for _ in range(MOST_REDRAWS):
            own = {name: x[rows] for name, x in rates.items()}
            times, codes, omitted = contaminated(decide(rows), own, self.responses.codes, rng)
            rt[rows], response[rows] = self.recorded(times, codes, deadlines[rows])
            endless = self.waits & (response[rows] == 0) & np.isinf(deadlines[rows]) & ~omitted
            if not len(rows := rows[self.outside(rt[rows]) | endless]):
                return rt, response
        raise InputError(self.none_kept)

    @property
    def none_kept(self) -> str:
        if not self.rt_range:
            return (
                "With these parameter values a response almost never comes, since every drift is "
                "far below 0. Choose other values or narrower priors, or give a deadline."
            )
        return (
            f"With these parameter values almost no response falls in rt_range {self.rt_range}. "
            "Widen the range, or choose other values or narrower priors."
        )
