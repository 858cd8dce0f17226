"""The task of any family, on a table: stimulus coding, deadlines, go/no-go and cut-offs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..support.arrays import Floats, Indices, Values
from ..support.columns import find_column, folded, matching, quoted
from ..support.errors import InputError, choices, counted, listing, notify
from ..support.levels import label, labels_of, levels_of
from ..trials.labels import label_key
from .censoring import Recording, Responses
from .process import Process

type Answers = tuple[tuple[str, int], ...]  # labels, each with its response's code


def _code(text: str, answers: Answers) -> int:
    exact = [code for known, code in answers if known == text]
    alike = {code for known, code in answers if label_key(known) == label_key(text)}
    return exact[0] if exact else alike.pop() if len(alike) == 1 else 0


def correct_codes(column: pd.Series, answers: Answers) -> Indices:
    """0 where the column is empty."""
    places, values = pd.factorize(column)
    levels = [*map(label, values.tolist())]
    codes = [_code(level, answers) for level in levels]
    if not (unknown := [x for x, code in zip(levels, codes, strict=True) if not code]):
        return np.array([*codes, 0])[places]

    each = dict.fromkeys(code for _, code in answers)
    responses = [next(text for text, own in answers if own == code) for code in each]
    name = column.name
    pair = ""
    if len(responses) == len(levels) == 2:
        pair = (
            f" Or give the level for which '{responses[0]}' is correct, as in "
            f'stimulus=("{name}", "{levels[0]}") (--stimulus {name}={levels[0]}).'
        )
    raise InputError(
        f"The stimulus column {name} has {quoted(unknown)}, which names no response, first in row "
        f"{column.index[places == levels.index(unknown[0])][0]}. The responses are "
        f"{quoted(responses)}. Give a column that holds each trial's correct response, under "
        f"those labels.{pair}"
    )


# A limit above this many seconds was almost surely meant in milliseconds.
LONGEST_LIMIT = 200.0


def _as_omissions(count: int, noun: str) -> str:
    return (
        f"{counted(count, noun)} {'counts as an omission' if count == 1 else 'count as omissions'}"
    )


@dataclass(frozen=True)
class Task(Recording):
    """A `Recording`, with what depends on the columns of a table of trials."""

    # A column, and its level for which the first response is correct. Without a level, the
    # column names each trial's correct response by one of the `answers`.
    stimulus: tuple[str, ...] | None = None
    deadline: float | str | None = None
    censored_at: float | None = None  # no later time is recorded, whatever the deadline
    # A column, and an earlier such time for some of its levels
    censored_by: tuple[str, tuple[tuple[str, float], ...]] | None = None
    baseline: tuple[str, str] | None = None  # the family's
    answers: Answers = ()

    @property
    def columns(self) -> list[str]:
        deadline = [self.deadline] if isinstance(self.deadline, str) else []
        pairs = (self.stimulus, self.censored_by, self.baseline)
        return [*(pair[0] for pair in pairs if pair), *deadline]

    @property
    def has_omissions(self) -> bool:
        return self.omits or any(
            x is not None for x in (self.deadline, self.censored_at, self.no_go)
        )

    def within(self, low: float, high: float) -> Self:
        """With those cut-offs too."""
        return replace(self, rt_range=(max(low, self.window[0]), min(high, self.window[1])))

    def deadlines(self, trials: pd.DataFrame) -> Floats:
        """The time after which each trial is unanswered."""
        deadlines = np.minimum(self.stated_deadlines(trials), self.censored_at or math.inf)
        if self.censored_by is None:
            return deadlines
        column, limits = self.censored_by
        own = pd.Series(labels_of(trials[column])).map(dict(limits))
        return np.fmin(deadlines, own.to_numpy(float))

    @property
    def earlier_limits(self) -> str:
        """`censored_by` in words."""
        column, limits = self.censored_by or ("", ())
        return listing((f"{time:g} s where {column} is {level}" for level, time in limits), 4)

    @property
    def censoring(self) -> dict[str, Any]:
        """What censoring.py settled."""
        return {"censored_at": self.censored_at, "censored_by": self.censored_by}

    def with_censoring_of(self, record: Mapping[str, Any]) -> Self:
        by = record["censored_by"]
        by = by and (by[0], tuple(map(tuple, by[1])))  # JSON has only lists
        return replace(self, censored_at=record["censored_at"], censored_by=by)

    def stated_deadlines(self, trials: pd.DataFrame) -> Floats:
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
        """What multiplies the drift: 1 where the upper boundary is correct, and else −1."""
        if self.stimulus is None or self.responses.pooled:
            return np.ones(len(trials))
        return self.correct(trials).astype(float)

    def correct(self, trials: pd.DataFrame) -> Indices:
        """The code of each trial's correct response, or 0 where that is not known."""
        if self.stimulus is None:
            return np.zeros(len(trials), dtype=np.intp)
        column, *level = self.stimulus
        if level:
            return np.where(labels_of(trials[column]) == level[0], *self.responses.codes)
        return correct_codes(trials[column], self.answers)

    def labels(self, trials: pd.DataFrame) -> list[str]:
        """What the trials call each response. They list their labels in the order of the codes."""
        codes, names = self.responses[:2]
        given = dict(zip(sorted(codes), trials.attrs.get("labels", ()), strict=False))
        return [given.get(code, name) for code, name in zip(codes, names, strict=True)]

    def outcome_names(self, trials: pd.DataFrame) -> list[str]:
        """What checks count: each response, or correct and error, and last the lack of a time."""
        names = ["correct", "error"] if self.stimulus else self.labels(trials)
        return [*names, "no-go" if self.no_go else "omission"]

    @property
    def sides(self) -> int:
        """How many kinds of response checks count."""
        return 2 if self.stimulus else len(self.responses.codes)

    def outcomes(self, response: Any, correct: Indices) -> Indices:
        """Each response's place among `outcome_names`. A no-go counts as its response."""
        chosen = np.where(response == 0, self.no_go or 0, response)
        if self.stimulus:
            return np.where(chosen == 0, 2, chosen != correct)
        codes = self.responses.codes
        return np.select([chosen == code for code in codes], list(range(len(codes))), len(codes))

    @property
    def timed_outcomes(self) -> list[int]:
        return [0, 1] if self.stimulus else [*map(self.responses.codes.index, self.timed)]

    def simulate(
        self, process: Process, values: Values, deadlines: Floats, rng: np.random.Generator
    ) -> Values:
        """`rt` and `response` as the task records them, for a trial with each deadline."""
        rows = process.rows(values, len(deadlines))
        rt, response = self.draw(lambda k: process.draws.many(rng, rows[k]), deadlines, values, rng)
        return {"rt": rt, "response": response.astype(np.int64)}

    def record(self) -> dict[str, Any]:
        """The arguments of `make_task`, and what censoring.py settled."""
        no_go = self.no_go and self.responses.name_of(self.no_go)
        stimulus = self.stimulus[0] if self.stimulus and self.answers else self.stimulus
        settings = {"stimulus": stimulus, "deadline": self.deadline, "no_go": no_go}
        return settings | {"rt_range": self.rt_range, **self.censoring}

    def _note_censored(self, trials: pd.DataFrame) -> None:
        rt = trials["rt"].to_numpy()
        response = trials["response"].to_numpy()
        stated = self.stated_deadlines(trials)
        none = response == 0
        late = (rt > stated) & (response != self.no_go)
        if self.no_go:
            timed = (response == self.no_go).sum()
            ignored = f" The times of {timed:,} of them are ignored." if timed else ""
            notify(f"{counted(none.sum() + timed + late.sum(), 'trial')} count as no-go.{ignored}")
        elif self.deadline is not None and (count := (none | late).sum()):
            notify(
                f"{counted(count, 'trial')} {'is' if count == 1 else 'are'} "
                "censored at the deadline: "
                f"{none.sum():,} unanswered and {late.sum():,} late."
            )
        elif self.censored_at and none.any():
            notify(
                f"{_as_omissions(none.sum(), 'unanswered trial')}. With no deadline= "
                f"(--deadline), that means no response by {self.censored_at:g} s."
            )
        beyond = (rt > self.window[1]) & ~late & (response != self.no_go)
        if self.censored_at and beyond.any():
            notify(f"{_as_omissions(beyond.sum(), 'trial')}, for being slower than rt_range.")
        if count := (np.isclose(rt, stated, rtol=1e-9, atol=0) & (response != self.no_go)).sum():
            notify(
                f"In {counted(count, 'trial')} the time is exactly the deadline, which counts as "
                "a response. If they are timeouts, mark them with unanswered= in read_trials "
                "(--unanswered)."
            )

    def apply(self, trials: pd.DataFrame) -> pd.DataFrame:
        """The trials that enter the likelihood, as the task records them."""
        self._note_censored(trials)
        deadlines = self.deadlines(trials)
        rt, response = self.recorded(
            trials["rt"].to_numpy(), trials["response"].to_numpy(), deadlines
        )
        may_not_end = self.no_go is not None or (self.responses.may_never_come and not self.waits)
        impossible = (response == 0) & np.isinf(deadlines) & (not (may_not_end or self.omits))
        if impossible.any():
            notify(
                f"Left out {counted(impossible.sum(), 'unanswered trial')}, since the model has "
                "neither omission nor a deadline. If time ran out on them, that biases the "
                "estimates, so give deadline= (--deadline)."
            )
        if (outside := self.outside(rt)).any():
            notify(f"Left out {counted(outside.sum(), 'trial')} outside rt_range {self.rt_range}.")
        return trials.assign(rt=rt, response=response.astype(np.int64))[~(impossible | outside)]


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


def _no_go(trials: pd.DataFrame, responses: Responses, given: Any) -> int:
    codes = sorted(responses.codes)
    known = {responses.name_of(code): code for code in codes} | {str(code): code for code in codes}
    known |= dict(responses.synonyms)
    timed = set(trials.get("response", ())) - {0}
    if (
        "response_original" in trials and len(silent := {*codes} - timed) == 1
    ):  # a label that never had a time
        untimed = trials["response_original"][trials["response"] == 0].dropna()
        known |= dict.fromkeys(map(folded, labels_of(untimed)), min(silent))
    known |= dict(zip(map(folded, trials.attrs.get("labels", ())), codes, strict=False))
    if (key := folded(label(given))) not in known:
        raise InputError(f"no_go must name a response, not {given!r}. {choices(given, known)}")
    if timed == {known[key]}:
        raise InputError(f"no_go is {given!r}, but only that response has times. Name the other.")
    return known[key]


def make_task(
    process: Process,
    trials: pd.DataFrame,
    stimulus: Any = None,
    deadline: Any = None,
    no_go: Any = None,
    rt_range: Any = None,
) -> Task:
    responses = process.responses
    if stimulus is not None and process.signed is None and not responses.pooled:
        raise InputError("This model has no drift to reverse, so leave out stimulus= (--stimulus).")
    if no_go is not None and responses.pooled:
        raise InputError(
            "A race cannot take no_go (--no-go), since a withheld response needs each "
            "accumulator's own chance of winning, which has no closed form. Model fits go/no-go."
        )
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
    no_go = None if no_go is None else _no_go(trials, responses, no_go)
    task = Task(responses, no_go, rt_range, deadline=deadline, waits=responses.may_never_come)
    return task if stimulus is None else with_stimulus(task, trials, stimulus)


def with_stimulus(task: Task, trials: pd.DataFrame, stimulus: Any) -> Task:
    """Where each response has its own accumulator, a column alone may name the correct ones."""
    responses = task.responses
    if not (responses.pooled and isinstance(stimulus, str)):
        if len(responses.codes) > 2:
            raise InputError(
                f"With {len(responses.codes)} responses, stimulus must be the name of the column "
                f"that holds each trial's correct response, not {stimulus!r}."
            )
        return replace(task, stimulus=_stimulus(trials, stimulus), answers=())
    answers = [*zip(task.labels(trials), responses.codes, strict=True)]
    if "labels" not in trials.attrs:
        answers += [*((str(code), code) for code in responses.codes), *responses.synonyms]
    column = find_column(trials, stimulus, "stimulus")
    task = replace(task, stimulus=(column,), answers=tuple(answers))
    task.correct(trials)  # which refuses a level that names no response
    return task
