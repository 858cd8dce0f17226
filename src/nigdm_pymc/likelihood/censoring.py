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


class _Term(NamedTuple):
    """`sign` times P(`response` after `time`). A sign may be any whole number."""

    time: Any
    response: int
    sign: Any


def _tails(terms: Sequence[_Term], deadlines: Any, maths: Any, may_never_come: bool) -> Tails:
    """The terms side by side, for each deadline. One that counts for nothing gets response 0."""
    zero = maths.zeros_like(deadlines)
    time = maths.stack([term.time + zero for term in terms], axis=-1)
    response = maths.stack([term.response + zero for term in terms], axis=-1)
    sign = maths.stack([term.sign + zero for term in terms], axis=-1)
    if not may_never_come:  # then nothing is left after an infinite time
        sign = maths.where(time < math.inf, sign, 0.0)
    counts = abs(sign) > 0
    tails = Tails(maths.where(counts, time, 0.0), maths.where(counts, response, 0.0), sign)
    if maths is not np:
        return tails
    ever_counts = sign.reshape(-1, len(terms)).any(axis=0)
    return Tails(*(part[..., ever_counts] for part in tails))


def _log_event(
    tails: Tails, wanted: Any, of: LogProbability, p: Mapping[str, Any], maths: Any
) -> Any:
    """log Σ sign·S = m + log Σ sign·exp(log S − m), where m is the largest log S of the event.

    It is −inf where it is not `wanted`, at no cost: kernels skip a response of 0.
    """
    inputs = {name: x[..., None] for name, x in p.items()}
    response = maths.where(wanted[..., None], tails.response, 0.0)
    terms = of(inputs | {"rt": tails.time, "response": response}, SURVIVAL)
    largest = maths.max(terms, axis=-1, keepdims=True)
    # An impossible event gets harmless terms, since a NaN would reach the gradient.
    possible = largest > -math.inf
    scaled = maths.exp(maths.where(possible, terms, 0.0) - maths.where(possible, largest, 0.0))
    total = maths.sum(maths.where(possible, tails.sign, 1.0) * scaled, axis=-1)
    return largest[..., 0] + maths.log(total)


def _is_one_number(x: Any) -> bool:
    return x.size == 1 if isinstance(x, np.ndarray) else all(x.broadcastable)


def is_unanswered(rt: Any, response: Any, deadline: Any, no_go: int) -> Any:
    """Whether a trial records no response: it has none, a late one or the no-go one."""
    return (response == 0) | (rt > deadline) | (response == no_go)


def is_outside(rt: Any, low: float, high: float) -> Any:
    """Whether a time is beyond the cut-offs. NaN, which is no time, is not."""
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
        """The lower and the upper cut-off, which are 0 and infinity if none are given."""
        return self.rt_range or (0.0, math.inf)

    def outside(self, rt: Any) -> Any:
        """Whether each time is beyond the cut-offs."""
        return is_outside(rt, *self.window)

    @property
    def leaves_out(self) -> bool:
        """Whether the trials that are recorded are only some of those that could occur."""
        return bool(self.rt_range) or self.waits

    def _computed_tails(self, codes: Sequence[int]) -> list[tuple[int, int]]:
        """The responses whose tails must be computed, and how often each counts."""
        if self.responses.tails_are_pooled:  # they are equal, so one stands for all
            return [(codes[0], len(codes))]
        return [(code, 1) for code in codes]

    @property
    def _omission(self) -> list[_Term]:
        """P(omission), which `log_contaminated` gives as the tail of the response 0."""
        return [_Term(0.0, 0, 1)] if self.omits else []

    def _is_endless(self, deadlines: Any, maths: Any) -> Any:
        """Whether a trial is left out if its decision never ends."""
        return maths.isinf(deadlines) & np.bool_(self.waits)

    def unanswered(self, deadlines: Any, maths: Any = np) -> Tails:
        """The event that no response is recorded, with S(r, T) = P(response r, after T):

        Σ over timed r of S(r, deadline) + S(no-go, 0) + P(omission)
        """
        is_endless = self._is_endless(deadlines, maths)
        terms = []
        for response, count in self._computed_tails(self.responses.codes):
            time = deadlines if response in self.timed else 0.0
            terms.append(_Term(time, response, maths.where(is_endless, 0.0, count)))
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
        terms = [_Term(0.0, self.no_go, 1)] if self.no_go else []
        for response, count in self._computed_tails(self.timed):
            terms.append(_Term(maths.minimum(low, deadlines), response, count))
            terms.append(_Term(high, response, maths.where(ends_at_high, -count, 0.0)))
            terms.append(_Term(deadlines, response, maths.where(counts_late, count, 0.0)))
        return _tails([*terms, *self._omission], deadlines, maths, self.responses.may_never_come)

    def log_probability(
        self, of: LogProbability, inputs: Mapping[str, Any], maths: Any = np
    ) -> Any:
        """Of each recorded trial. `inputs` has what was observed, `deadline` and the parameters.

            answered:    log f(rt, response) − log P(kept)
            unanswered:  log P(unanswered) − log P(kept)

        An unanswered trial is (deadline, 0). `of` is the process's log-probability, with lapses.
        `summed.py` is the fast twin. A deadline that is a NumPy array spares terms that are 0.
        """
        p = dict(inputs)
        of = log_contaminated(of, self.contaminants, self.responses, maths)
        rt = p.pop("rt")
        response = p.pop("response")
        deadline = p.pop("deadline")
        logp = of(p | {"rt": rt, "response": response}, DENSITY)
        if "rating" in p:  # which the tails do not read, so one of them may serve many trials
            p["rating"] = maths.zeros(())
        may_be_unanswered = self._may_be_unanswered(deadline)
        if not may_be_unanswered and not self.leaves_out:
            return logp

        timed = (rt <= deadline) & ~self.outside(rt) & maths.not_equal(response, self.no_go or 0)
        logp = maths.where(timed, logp, -math.inf)
        deadline_maths = np if isinstance(deadline, np.ndarray) else maths
        everywhere = np.array(True)
        unanswered = maths.equal(response, 0) & (rt >= deadline) & (deadline > 0)
        if may_be_unanswered and (maths is not np or unanswered.any()):
            tails = self.unanswered(deadline, deadline_maths)
            one_serves_all = all(_is_one_number(x) for x in (deadline, *p.values()))
            wanted = everywhere if one_serves_all else unanswered
            logp = maths.where(unanswered, _log_event(tails, wanted, of, p, maths), logp)
        if self.leaves_out:
            log_kept = _log_event(self.kept(deadline, deadline_maths), everywhere, of, p, maths)
            logp = logp - maths.where(log_kept > -math.inf, log_kept, 0.0)
        return logp

    def _may_be_unanswered(self, deadline: Any) -> bool:
        """Whether a trial with no response can be recorded. A symbolic deadline may be finite."""
        if self.omits or self.no_go:
            return True
        if not isinstance(deadline, np.ndarray) or np.isfinite(deadline).any():
            return True
        return self.responses.may_never_come and not self.waits

    def recorded(self, rt: Floats, response: Floats, deadlines: Floats) -> tuple[Floats, Any]:
        """Times and responses, with NaN and 0 where none is recorded."""
        unanswered = is_unanswered(rt, response, deadlines, self.no_go or 0)
        return np.where(unanswered, np.nan, rt), np.where(unanswered, 0, response)

    def draw(
        self,
        decide: Callable[[Any], Floats],
        deadlines: Floats,
        values: Values,
        rng: np.random.Generator,
    ) -> Values:
        """Recorded trials. `decide` simulates the rows that it is given, again if they were cut."""
        rates = {name: np.broadcast_to(values[name], len(deadlines)) for name in self.contaminants}
        rt = np.empty(len(deadlines))
        response = np.empty(len(deadlines), dtype=np.int64)
        rating = np.zeros(len(deadlines), dtype=np.int64)
        rows = np.arange(len(deadlines))
        for _ in range(MOST_REDRAWS):
            own = {name: x[rows] for name, x in rates.items()}
            drawn = decide(rows)
            times, codes, omitted, guessed = contaminated(drawn, own, self.responses.codes, rng)
            rt[rows], response[rows] = self.recorded(times, codes, deadlines[rows])
            if self.responses.ratings:
                any_rating = 1 + rng.integers(self.responses.ratings, size=len(rows))
                rated = np.where(guessed | (drawn[:, 2] == 0), any_rating, drawn[:, 2])
                rating[rows] = np.where(response[rows] == 0, 0, rated)
            endless = self.waits & (response[rows] == 0) & np.isinf(deadlines[rows]) & ~omitted
            rows = rows[self.outside(rt[rows]) | endless]
            if not len(rows):
                found: list[Any] = [rt, response, rating]
                return dict(zip(self.responses.observed, found, strict=False))
        raise InputError(self.none_kept)

    @property
    def none_kept(self) -> str:
        """The message for parameter values at which nearly every trial is left out."""
        if not self.rt_range:
            return (
                "With these parameter values a response almost never comes, since every drift is "
                "far below 0. Choose other values or narrower priors, or give a deadline."
            )
        return (
            f"With these parameter values almost no response falls in rt_range {self.rt_range}. "
            "Widen the range, or choose other values or narrower priors."
        )
