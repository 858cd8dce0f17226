"""`Trials`: a checked table, and what its outcome is.

Users hold trials as a DataFrame, on which the reader leaves what it learnt as `attrs`. pandas
drops those in a merge, so a model takes them off once, here, and passes on a frozen record.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from ..support.arrays import Indices, Mask
from .notes import Notes, with_attrs


@dataclass(frozen=True)
class Outcome:
    """What is observed on a trial. A design has the same outcome, though not yet its columns."""

    columns: tuple[str, ...] = ("rt", "response")
    labels: tuple[str, ...] = ()  # of the responses, by rising code, if they had any
    is_numbered: bool = False  # the codes are 1 to K, and not −1 and 1
    sources: tuple[str, ...] = ()  # the columns from which the reader took it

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
        return not any(name in self.table for name in self.outcome.columns)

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
        return replace(self, table=self.table.drop(columns=others).assign(**drawn))
