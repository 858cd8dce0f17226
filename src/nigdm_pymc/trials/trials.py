"""`Trials`: a checked table, and what its outcome is.

Users hold trials as a DataFrame, on which the reader leaves what it learnt as `attrs`. pandas
drops those in a merge, so a model takes them off once, here, and passes on a frozen record.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..support.arrays import Indices, Mask, Values
from ..support.parameters import observed_names
from .notes import Notes, with_attrs
from .ratings import Ratings


@dataclass(frozen=True)
class Outcome:
    """What is observed on a trial. A design has the same outcome, though not yet its columns."""

    labels: tuple[str, ...] = ()  # of the responses, by rising code, if they had any
    is_numbered: bool = False  # the codes are 1 to K, and not −1 and 1
    sources: tuple[str, ...] = ()  # the columns from which the reader took it
    ratings: Ratings | None = None  # a model names these, and not the reader

    @property
    def names(self) -> tuple[str, ...]:
        return observed_names(self.ratings is not None)

    @property
    def columns(self) -> tuple[str, ...]:
        """Where a table has each. A rating stays under its user's name and labels."""
        return (*self.names[:2], self.ratings.column) if self.ratings else self.names

    def as_columns(self, drawn: Mapping[str, Any]) -> dict[str, Any]:
        """Simulated outcomes, as a table holds them."""
        columns = dict(drawn)
        if self.ratings and "rating" in columns:
            codes = columns.pop("rating")
            columns[self.ratings.column] = self.ratings.values(codes)
        return columns

    def columns_in(self, table: pd.DataFrame) -> list[str]:
        """All that hold what was observed, under whatever name."""
        names = [*self.columns, *self.sources]
        originals = [f"{name}_original" for name in names]
        return [name for name in [*names, *originals] if name in table]


def outcome_of(frame: pd.DataFrame) -> Outcome:
    """What the reader's notes on a table say of it."""
    notes = Notes.of(frame)
    return Outcome(labels=notes.labels, is_numbered=bool(notes.choices), sources=notes.sources)


@dataclass(frozen=True, eq=False)
class Trials:
    """A table that was checked, or a design, with what is observed on its trials."""

    table: pd.DataFrame  # with no `attrs`
    outcome: Outcome
    as_read: Mapping[Any, Any]  # the `attrs`, only to be handed back to users and to the reader

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        """From a table that was checked already."""
        return cls(with_attrs(frame, {}), outcome_of(frame), dict(frame.attrs))

    def frame(self) -> pd.DataFrame:
        """The table as users get it. Editing that changes nothing here."""
        return with_attrs(self.table, self.as_read)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def is_design(self) -> bool:
        """Whether nothing was observed yet."""
        return not any(name in self.table for name in self.outcome.names[:2])

    def observed(self) -> Values:
        """The outcomes as numbers. A trial with no response has no rating either."""
        table = self.table
        found = {name: table[name].to_numpy() for name in self.outcome.names[:2]}
        if ratings := self.outcome.ratings:
            found["rating"] = ratings.codes(table[ratings.column], found["response"] != 0)
        return found

    @property
    def unrated(self) -> Mask:
        """The trials that have a response, and lack the rating that should go with it."""
        if self.is_design or not self.outcome.ratings:
            return np.zeros(len(self), dtype=bool)
        observed = self.observed()
        return (observed["response"] != 0) & (observed["rating"] == 0)

    def with_ratings(self, ratings: Ratings) -> Self:
        return replace(self, outcome=replace(self.outcome, ratings=ratings))

    @property
    def outcome_columns(self) -> list[str]:
        return self.outcome.columns_in(self.table)

    def with_table(self, table: pd.DataFrame) -> Self:
        """Other trials with the same kind of outcome."""
        return replace(self, table=with_attrs(table, {}))

    def take(self, rows: Indices | Mask) -> Self:
        return replace(self, table=self.table.iloc[rows])

    def as_design(self) -> Self:
        return replace(self, table=self.table.drop(columns=self.outcome_columns))

    def with_outcomes(self, drawn: Mapping[str, Any]) -> Self:
        """With simulated ones. Observed ones, under other names, would pass for those."""
        others = [name for name in self.outcome_columns if name not in self.outcome.columns]
        columns = self.outcome.as_columns(drawn)
        return replace(self, table=self.table.drop(columns=others).assign(**columns))
