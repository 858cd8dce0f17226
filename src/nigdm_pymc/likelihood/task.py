"""The task of any family, on a table: stimulus coding, deadlines, go/no-go and cut-offs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..support.arrays import Floats, Indices, Values
from ..support.columns import find_column, folded, matching, quoted
from ..support.errors import LEFT_OUT, InputError, choices, counted, listing, notify
from ..support.levels import label, label_key, labels_of, levels_of
from ..trials.trials import Trials
from .censoring import Censoring
from .process import Process
from .responses import Responses

type Answers = tuple[tuple[str, int], ...]  # labels, each with its response's code


# A limit above this many seconds was almost surely meant in milliseconds.
LONGEST_LIMIT = 200.0


def _as_omissions(count: int, noun: str) -> str:
    return (
        f"{counted(count, noun)} {'counts as an omission' if count == 1 else 'count as omissions'}"
    )


@dataclass(frozen=True)
class Task(Censoring):
    """A `Censoring`, with what depends on the columns of a table of trials."""

    # A column, and its level for which the first response is correct. Without a level, the
    # column names each trial's correct response by one of the `answers`.
    stimulus: tuple[str, ...] | None = None
    deadline: float | str | None = None
    censored_at: float | None = None  # no later time is recorded, whatever the deadline
    # A column, and an earlier such time for some of its levels
    censored_by: tuple[str, tuple[tuple[str, float], ...]] | None = None
    # A column of conditions that enters the model without a formula, and its first level
    baseline: tuple[str, str] | None = None
    answers: Answers = ()
    labels: tuple[str, ...] = ()  # what the trials call each response
    reverses: bool = False  # the stimulus reverses a drift, and does not just say what is correct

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

    def deadlines(self, table: pd.DataFrame) -> Floats:
        """The time after which each trial is unanswered."""
        deadlines = np.minimum(self.stated_deadlines(table), self.censored_at or math.inf)
        if self.censored_by is None:
            return deadlines
        column, limits = self.censored_by
        own = pd.Series(labels_of(table[column])).map(dict(limits))
        return np.fmin(deadlines, own.to_numpy(float))

    @property
    def earlier_limits(self) -> str:
        """`censored_by` in words."""
        column, limits = self.censored_by or ("", ())
        return listing((f"{time:g} s where {column} is {level}" for level, time in limits), 4)

    @property
    def censored(self) -> dict[str, Any]:
        """Where the trials were censored, as a saved fit records it."""
        return {"censored_at": self.censored_at, "censored_by": self.censored_by}

    def with_censoring_of(self, record: Mapping[str, Any]) -> Self:
        by = record["censored_by"]
        by = by and (by[0], tuple(map(tuple, by[1])))  # JSON has only lists
        return replace(self, censored_at=record["censored_at"], censored_by=by)

    def stated_deadlines(self, table: pd.DataFrame) -> Floats:
        if not isinstance(self.deadline, str):
            return np.full(len(table), self.deadline or math.inf)
        column = table[self.deadline]
        values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        if (bad := ~((values > 0) & ((values <= LONGEST_LIMIT) | np.isinf(values)))).any():
            raise InputError(
                f"Column {self.deadline} must hold deadlines in seconds, above 0 and at most "
                f"{LONGEST_LIMIT:g}, or inf for none. Row {column.index[bad][0]} has "
                f"'{column[bad].iloc[0]}'. Divide milliseconds by 1000."
            )
        return values

    def directions(self, table: pd.DataFrame) -> Floats:
        """What multiplies the drift: 1 where the upper boundary is correct, and else −1."""
        if self.stimulus is None or not self.reverses:
            return np.ones(len(table))
        return self.correct(table).astype(float)

    def correct(self, table: pd.DataFrame) -> Indices:
        """The code of each trial's correct response, or 0 where that is not known."""
        if self.stimulus is None:
            return np.zeros(len(table), dtype=np.intp)
        column, *level = self.stimulus
        if level:
            return np.where(labels_of(table[column]) == level[0], *self.responses.codes)
        return correct_codes(table[column], self.answers)

    @property
    def outcome_names(self) -> list[str]:
        """What checks count: each response, or correct and error, and last the lack of a time."""
        names = ["correct", "error"] if self.stimulus else self.labels
        return [*names, "no-go" if self.no_go else "omission"]

    @property
    def sides(self) -> int:
        """How many kinds of response checks count."""
        return 2 if self.stimulus else len(self.responses.codes)

    def outcomes(self, response: Any, correct: Indices) -> Indices:
        """Each response's index among `outcome_names`. A no-go counts as its response."""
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
        """The outcomes as the task records them, for a trial with each deadline."""
        rows = process.rows(values, len(deadlines))
        lists = process.lists_in(values)
        many = process.draws.many
        return self.draw(lambda k: many(rng, rows[k], *lists), deadlines, values, rng)

    def record(self) -> dict[str, Any]:
        """The arguments of `make_task`, and where the trials were censored."""
        no_go = self.no_go and self.responses.name_of(self.no_go)
        stimulus = self.stimulus[0] if self.stimulus and self.answers else self.stimulus
        settings = {"stimulus": stimulus, "deadline": self.deadline, "no_go": no_go}
        return settings | {"rt_range": self.rt_range, **self.censored}

    def _note_censored(self, table: pd.DataFrame) -> None:
        rt = table["rt"].to_numpy()
        response = table["response"].to_numpy()
        stated = self.stated_deadlines(table)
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

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        """The trials that enter the likelihood, as the task records them."""
        self._note_censored(table)
        deadlines = self.deadlines(table)
        rt, response = self.recorded(
            table["rt"].to_numpy(), table["response"].to_numpy(), deadlines
        )
        may_not_end = self.no_go is not None or (self.responses.may_never_come and not self.waits)
        impossible = (response == 0) & np.isinf(deadlines) & (not (may_not_end or self.omits))
        if impossible.any():
            notify(
                f"Left out {counted(impossible.sum(), 'unanswered trial')}, since the model has "
                "neither omission nor a deadline. If time ran out on them, that biases the "
                "estimates, so give deadline= (--deadline).",
                topic=LEFT_OUT,
            )
        if (outside := self.outside(rt)).any():
            notify(
                f"Left out {counted(outside.sum(), 'trial')} outside rt_range {self.rt_range}.",
                topic=LEFT_OUT,
            )
        return table.assign(rt=rt, response=response.astype(np.int64))[~(impossible | outside)]


def _code(text: str, answers: Answers) -> int:
    exact = [code for known, code in answers if known == text]
    alike = {code for known, code in answers if label_key(known) == label_key(text)}
    if exact:
        return exact[0]
    return alike.pop() if len(alike) == 1 else 0


def correct_codes(column: pd.Series, answers: Answers) -> Indices:
    """0 where the column is empty."""
    indices, values = pd.factorize(column)
    levels = [*map(label, values.tolist())]
    codes = [_code(level, answers) for level in levels]
    if not (unknown := [x for x, code in zip(levels, codes, strict=True) if not code]):
        return np.array([*codes, 0])[indices]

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
        f"{column.index[indices == levels.index(unknown[0])][0]}. The responses are "
        f"{quoted(responses)}. Give a column that holds each trial's correct response, under "
        f"those labels.{pair}"
    )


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


def _stimulus(table: pd.DataFrame, stimulus: Any) -> tuple[str, str]:
    name, level = _pair("stimulus", stimulus, '("direction", "right") (--stimulus direction=right)')
    column = find_column(table, name, "stimulus")
    levels = [label(value) for value in levels_of(table[column])]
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


def _no_go(trials: Trials, responses: Responses, given: Any) -> int:
    table = trials.table
    codes = sorted(responses.codes)
    known = {responses.name_of(code): code for code in codes} | {str(code): code for code in codes}
    known |= dict(responses.synonyms)
    timed = set(table.get("response", ())) - {0}
    silent = {*codes} - timed
    if "response_original" in table and len(silent) == 1:  # a label that never had a time
        untimed = table["response_original"][table["response"] == 0].dropna()
        known |= dict.fromkeys(map(folded, labels_of(untimed)), min(silent))
    known |= dict(zip(map(folded, trials.outcome.labels), codes, strict=False))
    if (key := folded(label(given))) not in known:
        raise InputError(f"no_go must name a response, not {given!r}. {choices(given, known)}")
    if timed == {known[key]}:
        raise InputError(f"no_go is {given!r}, but only that response has times. Name the other.")
    return known[key]


def _window(rt_range: Any) -> tuple[float, float]:
    low, high = _pair("rt_range", rt_range, "(0.2, 3)")
    low = as_seconds("The start of rt_range", low or 0, "from")
    high = as_seconds("The end of rt_range", math.inf if high is None else high)
    if low >= high:
        raise InputError(f"rt_range must go from the lower time to the higher, not {low, high}.")
    return low, high


def plain_task(responses: Responses, trials: Trials) -> Task:
    """One that records every response and its time."""
    given = dict(zip(sorted(responses.codes), trials.outcome.labels, strict=False))
    labels = tuple(given.get(code, responses.name_of(code)) for code in responses.codes)
    return Task(responses, labels=labels, waits=responses.may_never_come)


def make_task(
    process: Process,
    trials: Trials,
    stimulus: Any = None,
    deadline: Any = None,
    no_go: Any = None,
    rt_range: Any = None,
) -> Task:
    responses = process.responses
    if no_go is not None and responses.tails_are_pooled:
        raise InputError(
            "This model cannot take no_go (--no-go), since a withheld response needs each "
            "response's own chance of coming first, which has no closed form here."
        )
    if isinstance(deadline, str):
        deadline = find_column(trials.table, deadline, "deadline")
    elif deadline is not None:
        deadline = as_seconds("deadline", deadline) if deadline != math.inf else None
    task = replace(
        plain_task(responses, trials),
        deadline=deadline,
        rt_range=None if rt_range is None else _window(rt_range),
        no_go=None if no_go is None else _no_go(trials, responses, no_go),
        reverses=process.signed is not None,
    )
    return task if stimulus is None else with_stimulus(task, trials, stimulus)


def with_stimulus(task: Task, trials: Trials, stimulus: Any) -> Task:
    """Unless it reverses a drift, a column alone may name the correct responses."""
    responses = task.responses
    if task.reverses or not isinstance(stimulus, str):
        if len(responses.codes) > 2:
            raise InputError(
                f"With {len(responses.codes)} responses, stimulus must be the name of the column "
                f"that holds each trial's correct response, not {stimulus!r}."
            )
        return replace(task, stimulus=_stimulus(trials.table, stimulus), answers=())
    answers = [*zip(task.labels, responses.codes, strict=True)]
    if not trials.outcome.labels:
        answers += [*((str(code), code) for code in responses.codes), *responses.synonyms]
    column = find_column(trials.table, stimulus, "stimulus")
    task = replace(task, stimulus=(column,), answers=tuple(answers))
    task.correct(trials.table)  # which refuses a level that names no response
    return task
