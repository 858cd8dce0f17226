"""What a task records of each decision: stimulus coding, deadlines, go/no-go and cut-offs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import InputError, choices, counted, listing, notify
from ..trials.columns import find_column, folded, matching
from ..trials.levels import label, labels_of, levels_of

# A limit above this many seconds was almost surely meant in milliseconds.
LONGEST_LIMIT = 200.0
MOST_REDRAWS = 20_000


@dataclass(frozen=True)
class Tails:
    """An event for each trial, as a signed sum of P(response after time). Axis 1 is the terms."""

    time: Floats
    response: Floats
    sign: Floats


def _tails(terms: Sequence[tuple[Any, float, Any]], count: int) -> Tails:
    """From (time, response, sign). A term that counts for nothing gets response 0."""
    time, response, sign = (
        np.stack([np.broadcast_to(term[k], count) for term in terms], axis=1, dtype=float)
        for k in range(3)
    )
    sign = np.where(np.isinf(time), 0.0, sign)
    used = sign.any(axis=0)
    return Tails(np.where(sign, time, 0)[:, used], (response * abs(sign))[:, used], sign[:, used])


@dataclass(frozen=True)
class Task:
    stimulus: tuple[str, str] | None = None
    deadline: float | str | None = None
    no_go: int | None = None
    rt_range: tuple[float, float] | None = None

    @property
    def columns(self) -> list[str]:
        deadline = [self.deadline] if isinstance(self.deadline, str) else []
        return [*(self.stimulus or ())[:1], *deadline]

    @property
    def has_omissions(self) -> bool:
        return self.deadline is not None or self.no_go is not None

    @property
    def timed(self) -> list[int]:
        """The responses that have a time."""
        return [response for response in (1, -1) if response != self.no_go]

    def deadlines(self, trials: pd.DataFrame) -> Floats:
        if not isinstance(self.deadline, str):
            return np.full(len(trials), self.deadline or math.inf)
        column = trials[self.deadline]
        values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        if (bad := ~((values > 0) & ((values <= LONGEST_LIMIT) | np.isinf(values)))).any():
            raise InputError(
                f"Column {self.deadline} must hold deadlines in seconds, above 0 and at most "
                f"{LONGEST_LIMIT:g}, or inf for none. Row {column.index[bad][0]} has "
                f"'{column[bad].iloc[0]}'. Divide milliseconds by 1000."
            )
        return values

    def directions(self, trials: pd.DataFrame) -> Floats:
        """1 where the upper boundary is correct, and −1 where the lower one is."""
        if self.stimulus is None:
            return np.ones(len(trials))
        return np.where(labels_of(trials[self.stimulus[0]]) == self.stimulus[1], 1.0, -1.0)

    def unanswered(self, deadlines: Floats) -> Tails:
        """The event that no response is recorded."""
        terms = [(deadlines if r in self.timed else 0.0, r, 1) for r in (1, -1)]
        return _tails(terms, len(deadlines))

    def kept(self, deadlines: Floats) -> Tails:
        """The event that a trial is not removed by `rt_range`."""
        low, high = self.rt_range or (0.0, math.inf)
        terms: list[tuple[Any, float, Any]] = [(0.0, self.no_go, 1)] if self.no_go else []
        cut = 1.0 * (high < deadlines)
        for r in self.timed:
            terms += [(np.minimum(low, deadlines), r, 1), (high, r, -cut), (deadlines, r, cut)]
        return _tails(terms, len(deadlines))

    def outside(self, rt: Floats) -> Any:
        low, high = self.rt_range or (0.0, math.inf)
        return (rt < low) | (rt > high)

    def recorded(self, rt: Floats, response: Floats, deadlines: Floats) -> tuple[Floats, Any]:
        """Times and responses, with NaN and 0 where the task records none."""
        none = (response == 0) | (rt > deadlines) | (response == self.no_go)
        return np.where(none, np.nan, rt), np.where(none, 0, response).astype(np.int64)

    def draw(self, decide: Callable[[Any], Floats], deadlines: Floats) -> dict[str, Floats]:
        """Recorded trials. `decide` simulates the rows that it is given, again if they were cut."""
        drawn = decide(slice(None))
        rt, response = self.recorded(drawn[:, 0], drawn[:, 1], deadlines)
        for _ in range(MOST_REDRAWS):
            if not len(again := np.flatnonzero(self.outside(rt))):
                return {"rt": rt, "response": response}
            drawn = decide(again)
            rt[again], response[again] = self.recorded(drawn[:, 0], drawn[:, 1], deadlines[again])
        raise InputError(
            f"With these parameter values almost no response falls in rt_range {self.rt_range}. "
            "Widen the range, or choose other values or narrower priors."
        )

    def apply(self, trials: pd.DataFrame) -> pd.DataFrame:
        """The trials that enter the likelihood, as the task records them."""
        rt, response = trials["rt"].to_numpy(), trials["response"].to_numpy()
        deadlines = self.deadlines(trials)
        none, late = response == 0, (rt > deadlines) & (response != self.no_go)
        if self.no_go:
            timed = (response == self.no_go).sum()
            ignored = f" The times of {timed:,} of them are ignored." if timed else ""
            notify(f"{counted(none.sum() + timed + late.sum(), 'trial')} count as no-go.{ignored}")
        elif self.deadline is not None and (none | late).any():
            notify(
                f"{counted((none | late).sum(), 'trial')} are censored at the deadline: "
                f"{none.sum():,} unanswered and {late.sum():,} late."
            )
        rt, response = self.recorded(rt, response, deadlines)
        if count := np.isclose(rt, deadlines, rtol=1e-9, atol=0).sum():
            notify(
                f"In {counted(count, 'trial')} the time is exactly the deadline, which counts as "
                "a response. If they are timeouts, mark them with unanswered= in read_trials "
                "(--unanswered)."
            )
        impossible = (response == 0) & np.isinf(deadlines) & (self.no_go is None)
        if impossible.any():
            notify(
                f"Left out {counted(impossible.sum(), 'unanswered trial')}. If time ran out on "
                "them, give deadline= (--deadline), since leaving them out biases the estimates."
            )
        if (outside := self.outside(rt)).any():
            notify(f"Left out {counted(outside.sum(), 'trial')} outside rt_range {self.rt_range}.")
        return trials.assign(rt=rt, response=response)[~(impossible | outside)]


def as_seconds(name: str, value: Any, lowest: str = "above") -> float:
    seconds = float(value) if isinstance(value, int | float | np.number) else math.nan
    if (
        not (seconds > 0 or (seconds == 0 and lowest == "from"))
        or LONGEST_LIMIT < seconds < math.inf
    ):
        raise InputError(
            f"{name} must be a time in seconds, {lowest} 0 and at most {LONGEST_LIMIT:g}, not "
            f"{value!r}. Divide milliseconds by 1000."
        )
    return seconds


def _pair(name: str, value: Any, example: str) -> tuple[Any, Any]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise InputError(f"{name} must be a pair such as {example}, not {value!r}.")
    return value[0], value[1]


def _stimulus(trials: pd.DataFrame, stimulus: Any) -> tuple[str, str]:
    name, level = _pair("stimulus", stimulus, '("direction", "right")')
    column = find_column(trials, name, "stimulus")
    levels = [label(value) for value in levels_of(trials[column])]
    if len(levels) > 2:
        raise InputError(
            f"The stimulus column {column} must have two values, one for each correct response, "
            f"but it has {listing(levels)}. Make a column that says which response is correct."
        )
    if len(found := matching(label(level), levels)) != 1:
        raise InputError(
            f"No trial has the stimulus {column} = '{level}'. {choices(level, levels)}"
        )
    return column, found[0]


def _no_go(trials: pd.DataFrame, given: Any) -> int:
    known = {"lower": -1, "upper": 1, "-1": -1, "0": -1, "1": 1, "false": -1, "true": 1}
    timed = set(trials.get("response", ())) - {0}
    if "response_original" in trials and len(timed) == 1:  # a label that never had a time
        untimed = trials["response_original"][trials["response"] == 0].dropna()
        known |= dict.fromkeys(map(folded, labels_of(untimed)), -int(min(timed)))
    known |= dict(zip(map(folded, trials.attrs.get("labels", ())), (-1, 1), strict=False))
    if (key := folded(label(given))) not in known:
        raise InputError(f"no_go must name a response, not {given!r}. {choices(given, known)}")
    if timed == {known[key]}:
        raise InputError(f"no_go is {given!r}, but only that response has times. Name the other.")
    return known[key]


def make_task(
    trials: pd.DataFrame, stimulus: Any, deadline: Any, no_go: Any, rt_range: Any
) -> Task:
    if isinstance(deadline, str):
        deadline = find_column(trials, deadline, "deadline")
    elif deadline is not None:
        deadline = as_seconds("deadline", deadline) if deadline != math.inf else None
    if rt_range is not None:
        low, high = _pair("rt_range", rt_range, "(0.2, 3)")
        low = as_seconds("The start of rt_range", low or 0, "from")
        rt_range = (low, as_seconds("The end of rt_range", math.inf if high is None else high))
        if rt_range[0] >= rt_range[1]:
            raise InputError(f"rt_range must go from the lower time to the higher, not {rt_range}.")
    return Task(
        None if stimulus is None else _stimulus(trials, stimulus),
        deadline,
        None if no_go is None else _no_go(trials, no_go),
        rt_range,
    )
