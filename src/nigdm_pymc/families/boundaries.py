"""What the families that diffuse between two boundaries share."""

import math

import pandas as pd

from .family import Family, Numbers
from .task import Task


def with_collapse(fixed: Numbers) -> str:
    """The end of a model's title."""
    return "" if fixed.get("collapse") == 0 else " with collapsing boundaries"


class BetweenBoundaries(Family):
    def first_values(self, median: float, slowest: float) -> Numbers:
        # With no drift the mean time is a²/4. The boundaries must outlast every decision.
        return {"a": 2.2 * math.sqrt(median), "collapse": 0.3 / slowest}

    def lines(self, trials: pd.DataFrame, task: Task) -> list[str]:
        lines = []
        if "labels" in trials.attrs:
            lines.append(
                "the upper boundary is '{}', and the lower '{}'".format(*task.labels(trials))
            )
        if task.stimulus:
            column, level = task.stimulus
            lines.append(f"v points to the correct boundary, the upper when {column} is {level}")
        return lines

    def methods(self, trials: pd.DataFrame, task: Task, fixed: Numbers) -> list[str]:
        sentences = []
        if "collapse" in self.parameters and with_collapse(fixed):
            sentences.append(
                "The boundaries moved linearly towards the midline, and met 1/collapse seconds "
                "after the decision began."
            )
        if "labels" in trials.attrs:
            upper, lower = task.labels(trials)
            sentences.append(f"The upper boundary stood for '{upper}' and the lower for '{lower}'.")
        if task.stimulus:
            sentences.append(
                "The drift pointed to the correct boundary, which was the upper one when "
                "{} was '{}'.".format(*task.stimulus)
            )
        return sentences
