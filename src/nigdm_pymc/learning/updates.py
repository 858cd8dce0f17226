"""Which updates a rule makes in a history, laid out so that several options advance at once.

No option's update reads another option's variables. So each option is a sequence of its own, which
holds only the trials that can change it. Options with like numbers of updates form a group. A
cell is the place of one option's variables after some number of its updates.
"""

import numpy as np

from ..compiled.jit import LANES
from ..support import limits
from ..support.arrays import Indices
from ..support.limits import require_within
from .feedback import Feedback, changes
from .history import History
from .recursion import WIDEST
from .rule import Rule

_COST_OF_WIDE = 2.2  # the time of a wide group's update, where a narrow one takes 1


def require_room(history: History, variables: int, what: str) -> None:
    """For the values of all options on all trials."""
    require_within(
        limits.LEARNT_VALUES,
        variables * int(history.options[history.runs].sum()),
        f"{what}, and {len(history):,} trials with up to {history.options.max():,} options in a "
        "block need",
        "If options come in sets that are never mixed, name the column of sets in block=.",
    )


def require_room_for_updates(rule: Rule, history: History) -> None:
    if not rule.rests_unless_shown:
        require_room(history, len(rule.update), "The rule changes options that are not shown")


def updates_after(
    rule: Rule, history: History, steps: Indices, feedback: Feedback
) -> tuple[Indices, Indices, Indices]:
    """Those that the `feedback` of these steps calls for, laid out as by `History.every_option`."""
    concerned = history.on_offer if rule.rests_unless_shown else history.every_option
    which, options, sides = concerned(steps)
    # Nothing follows from a sequence's last trial.
    is_last = steps + 1 == history.starts[history.runs[steps] + 1]
    kept = changes(rule, feedback, which, sides) & ~is_last[which]
    return which[kept], options[kept], sides[kept]


def _width(counts: Indices) -> int:
    """Of the groups, for falling numbers of updates. Each lasts as long as its first option."""
    return WIDEST if _COST_OF_WIDE * counts[::WIDEST].sum() < counts[::LANES].sum() else LANES


class Updates:
    """`steps` and `sides` say for each cell which update follows it, if it `is_updated`."""

    def __init__(self, rule: Rule, history: History) -> None:
        require_room_for_updates(rule, history)
        made = updates_after(rule, history, np.arange(len(history)), history.feedback)
        by_option = np.argsort(made[1], kind="stable")
        steps, options, sides = (x[by_option] for x in made)

        counts = np.bincount(options, minlength=len(history.first_steps))
        order = np.argsort(-counts, kind="stable")
        self.width = _width(counts[order])
        # The last group is filled up with copies, which make no update.
        self.lanes = np.pad(order, (0, -len(order) % self.width), mode="edge")
        self.lengths = np.pad(counts[order], (0, -len(order) % self.width))
        slots = self.lengths[:: self.width] + 1
        self.group_starts = np.r_[0, np.cumsum(slots)]
        groups, lanes = np.divmod(np.argsort(order), self.width)
        self._first_cells = self.width * self.group_starts[groups] + lanes
        self._first_updates = np.cumsum(counts) - counts
        self._span = len(history)
        self._keys = options * self._span + steps

        self.options = np.repeat(self.lanes.reshape(-1, self.width), slots, axis=0).ravel()
        self.steps = history.first_steps[self.options]
        self.sides = history.first_sides[self.options]
        self.is_updated = np.zeros(len(self.options), dtype=bool)
        cells = self.before(steps, options)
        self.steps[cells] = steps
        self.sides[cells] = sides
        self.is_updated[cells] = True

    @property
    def cells(self) -> int:
        return len(self.options)

    def made_before(self, steps: Indices, options: Indices) -> Indices:
        """How many updates each option has had before that step."""
        earlier = np.searchsorted(self._keys, options * self._span + steps)
        return earlier - self._first_updates[options]

    def after(self, made: Indices, options: Indices) -> Indices:
        """The cell of each option after so many of its updates."""
        return self._first_cells[options] + self.width * made

    def before(self, steps: Indices, options: Indices) -> Indices:
        """The cell of each option as it stands before that step."""
        return self.after(self.made_before(steps, options), options)
