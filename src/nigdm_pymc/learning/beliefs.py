"""What was believed of each option before each trial, as a table."""

import numpy as np
import pandas as pd

from ..likelihood.input_maps import Named
from ..support.errors import InputError
from .feedback import NOT_SHOWN
from .learning_map import LearningMap
from .updates import require_room

# The columns between those that name the trial and those of the variables
ABOUT_THE_OPTION = ("option", "shown", "chosen", "reward_seen")


def belief_table(learning: LearningMap, values: Named) -> tuple[pd.DataFrame, np.ndarray]:
    """A row for each trial and each option of its block, and the trial of each row."""
    learning.require_choices()
    learning = learning.with_every_variable()
    history = learning.history
    bandit = history.bandit
    require_room(history, len(learning.rule.update), "Beliefs have a row for every option")
    if fault := learning.fault(values):
        raise InputError(f"At these values, {fault}")
    steps = np.flatnonzero(history.rows >= 0)
    which, options, sides = history.every_option(steps)
    steps = steps[which]
    first_steps = history.first_steps[options]
    is_shown = sides != NOT_SHOWN
    about = [
        history.names[first_steps, history.first_sides[options]],
        is_shown,
        is_shown & history.chosen(history.choice)[steps, sides],
        np.where(is_shown, history.seen[steps, sides], np.nan),
    ]
    columns = {"context": history.contexts[first_steps]} if bandit.context else {}
    columns |= dict(zip(ABOUT_THE_OPTION, about, strict=True))
    cells = learning.updates.before(steps, options)
    columns |= {name: x[cells] for name, x in learning.variables(values).items()}
    trials = history.rows[steps]
    table = learning.trials.table[[*bandit.runs, bandit.trial]].iloc[trials].reset_index(drop=True)
    table = table.rename(columns={name: f"{name}_original" for name in columns})
    return table.assign(**columns), trials
