"""`Design`: what a check needs to know of a model, whether of formulas or of PyMC."""

from abc import ABC, abstractmethod

import pandas as pd

from ..likelihood.process import Process
from ..likelihood.task import Task
from ..trials.trials import Trials


class Design(ABC):
    trials: Trials
    task: Task
    subject: str | None

    @property
    def table(self) -> pd.DataFrame:
        return self.trials.table

    @property
    @abstractmethod
    def process(self) -> Process: ...

    @property
    @abstractmethod
    def predictor_columns(self) -> dict[str, bool]:
        """The columns on which parameters depend, and whether each is categorical."""

    @property
    @abstractmethod
    def factors(self) -> list[tuple[str, ...]]:
        """The grouping factors, each as its columns."""

    def is_of_the_design(self, column: str) -> bool:
        """Whether a column that formulas name is one of the trials, and not what they explain."""
        return column in self.table and column not in self.trials.outcome.columns

    @property
    def factor_columns(self) -> list[str]:
        return [*dict.fromkeys(column for factor in self.factors for column in factor)]
