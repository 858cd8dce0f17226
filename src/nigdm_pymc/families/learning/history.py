"""Trials in the order of learning, with those that teach but are not in the likelihood."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from ...likelihood.input_maps import IndexOf, on_rows
from ...support.arrays import Indices, Mask
from ...support.levels import distinct_rows
from ...support.limits import Limit, require_within
from ...trials.trials import Trials
from .bandit import PAID, SIDES, Bandit
from .learner import Learner
from .sequences import Sequences, chosen_sides, only_the_chosen, recorded_pauses, seen_rewards

# The backward pass keeps three numbers for each option on each trial.
BELIEFS_KEPT = Limit(50_000_000, "beliefs")


def _with_censored_choices(records: pd.DataFrame) -> pd.DataFrame:
    """A trial that counts as an omission may have a second record, of what it taught."""
    keys = [records[name] for name in ("subject", "block", "trial")]
    first, trial = distinct_rows(keys, len(records))
    second = np.flatnonzero(first[trial] != np.arange(len(records)))
    second = second[records["response"].to_numpy()[first[trial[second]]] == 0]
    for name in ("response", *PAID):
        records.loc[first[trial[second]], name] = records[name].to_numpy()[second]
    return records.iloc[first]


class History:
    """Sequences made from `Bandit.records`. Each record's `row` is its index in a table, or −1.

    A step is a record's index in the order of learning. A step that has no row takes its
    parameter values from the step before it, or at the start from the one after.
    """

    def __init__(self, bandit: Bandit, records: pd.DataFrame, is_design: bool) -> None:
        run = distinct_rows([records["subject"], records["block"]], len(records))[1]
        records = records.assign(run=run)[np.isin(run, run[records["row"] >= 0])]
        self.bandit = bandit
        self.records = records.sort_values(["run", "trial"], ignore_index=True)
        run = pd.factorize(self.records["run"])[0]
        self.rows = self.records["row"].to_numpy()
        fitted = np.flatnonzero(self.rows >= 0)
        self.runs = run
        self.steps = fitted[np.argsort(self.rows[fitted])]
        known = self.records["row"].where(self.rows >= 0)
        self.sources = known.groupby(run).ffill().bfill().to_numpy(np.intp)

        self.names = self.records[list(SIDES)].to_numpy().ravel()
        first, option = distinct_rows([run.repeat(2), self.names], len(self.names))
        options = np.bincount(run[first // 2])
        require_within(
            BELIEFS_KEPT,
            int(options.max()) * len(run),
            f"{len(run):,} trials with up to {options.max():,} options in a block need",
            "If options come in sets that are never mixed, name the column of sets as block=.",
        )
        self.option_names = np.split(self.names[np.sort(first)], np.cumsum(options)[:-1])
        self.paid = self.records[PAID].to_numpy()
        self.seen = seen_rewards(self.paid, self.records["response"], bandit.feedback)
        self.response = self.records["response"].to_numpy()
        self.answered = (self.response != 0) | is_design  # an agent has yet to answer a design
        feedback = self.paid if is_design else self.seen
        first_options = np.cumsum(options) - options  # of each sequence, among those of all
        self.sequences = Sequences(
            starts=np.concatenate([[0], np.cumsum(np.bincount(run))]),
            options=options,
            shown=option - first_options[run.repeat(2)],
            rewards=self.standard(self.seen).ravel(),
            paused=recorded_pauses(feedback, self.answered, run).astype(np.intp),
        )

    @classmethod
    def of(cls, bandit: Bandit, trials: Trials, *left_out: pd.DataFrame) -> Self:
        """From a table that holds whole sequences, and the records of trials that only teach."""
        own = bandit.records(trials.table).assign(row=np.arange(len(trials)))
        others = [records.assign(row=-1) for records in left_out if len(records)]
        records = pd.concat([own, *others], ignore_index=True)
        if others:
            records = _with_censored_choices(records)
        return cls(bandit, records, trials.is_design)

    def standard(self, rewards: Any) -> Any:
        """Rewards as learners see them: from their centre, in units of their scale."""
        return (rewards - self.bandit.reward_centre) / self.bandit.reward_scale

    def withheld(self) -> Callable[[Indices, Indices], Mask]:
        """A function of steps and an agent's responses: which rewards the table would lack."""
        hidden = np.repeat(self.sequences.paused[:, None] > 0, 2, axis=1)
        partial = np.zeros(len(hidden), dtype=bool)
        if self.bandit.feedback == "both":
            partial = only_the_chosen(self.seen, self.response)
            hidden |= np.isnan(self.seen) & (self.answered & ~partial)[:, None]

        def on(steps: Indices, response: Indices) -> Mask:
            return hidden[steps] | (partial[steps, None] & ~chosen_sides(response))

        return on

    def by_step(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Values that are one number, or one for each row, for each step."""
        return on_rows(values, self.sources)

    def positions(self) -> Indices:
        """Each row's position in its sequence, counted from 1."""
        return self.steps - self.sequences.starts[self.runs[self.steps]] + 1

    def better_sides(self) -> Indices | None:
        """For each row, 1 if the upper option paid no less in its sequence, and otherwise −1.

        None if no pair changes sides, so that the boundaries already tell the options apart.
        """
        sequences = self.sequences
        first_options = np.cumsum(sequences.options) - sequences.options
        shown = sequences.shown.reshape(-1, 2) + first_options[self.runs, None]
        if len(np.unique(shown, axis=0)) == len(np.unique(np.sort(shown), axis=0)):
            return None
        means = pd.Series(self.paid.ravel()).groupby(shown.ravel()).mean().fillna(-np.inf)
        upper, lower = means.to_numpy()[shown[self.steps]].T
        return np.where(upper >= lower, 1, -1)

    def output_indices(self, learner: Learner) -> dict[str, Indices]:
        """Where each row finds the rule's outputs, among those of all steps."""
        start = len(learner.outputs) * self.steps
        return {name: start + k for k, name in enumerate(learner.outputs)}

    def parameter_indices(self, learner: Learner, indices: IndexOf) -> Indices:
        """For each step in turn, the index of each of the rule's parameters in the point."""
        by_step = self.by_step(learner.tied(indices))
        columns = [np.broadcast_to(by_step[name], len(self.rows)) for name in learner.parameters]
        return np.column_stack(columns).ravel()
