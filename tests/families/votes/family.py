"""A whole family, as an example and as proof that shared code need not know it.

On each trial one or more advisers vote for left (1) or right (−1). Each vote pulls the decision
their way by `pull`, whose formula may use the vote's `position`. So a trial has a row for each
vote, and there are two input maps: each pull gets its vote's sign, and then they are added.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from families.votes.process import SPEED, Hazards

from nigdm_pymc.compiled.jit import Entry
from nigdm_pymc.compiled.objective import Next, call, report, unpacker, view
from nigdm_pymc.likelihood.input_maps import EVERY, Compiled, InputMap, Rows, is_shared
from nigdm_pymc.likelihood.signs import Sign
from nigdm_pymc.specification.family_records import Advice, Description
from nigdm_pymc.specification.specification import Family
from nigdm_pymc.support.arrays import Indices
from nigdm_pymc.support.parameters import SHARED_PARAMETERS, Parameter, by_name

PULL = Parameter("pull", "effect of one vote", prior="Normal(0, 1)", neutral=0.0)
PARAMETERS = by_name(SPEED, PULL, SHARED_PARAMETERS["t"], SHARED_PARAMETERS["lapse"])


class Sums(NamedTuple):
    """Row k adds the value at `sources[k]` to the one at `targets[k]`."""

    sources: Indices
    targets: Indices
    next: Next


_unpack = unpacker(Sums)


@Entry
def _log_likelihood(size, point_at, gradient_at, value_at, data):
    sums = _unpack(data)
    point = view(point_at, size)
    gradient = view(gradient_at, size)
    for target in sums.targets:
        point[target] = 0.0
    for k in range(len(sums.sources)):
        point[sums.targets[k]] += point[sums.sources[k]]
    total = call(sums.next.address, sums.next.data, point, gradient)
    for k in range(len(sums.sources)):
        gradient[sums.sources[k]] += gradient[sums.targets[k]]
    return report(total, value_at)


@dataclass(frozen=True, eq=False)
class Tally(InputMap):
    """A trial's bias is the sum of its rows' pulls."""

    rows: Rows

    def _by_trial(self, values, first):
        return {name: x if is_shared(x) else x[first] for name, x in values.items()}

    def apply(self, values, rows=EVERY):
        trials, first, trial = np.unique(self.rows.trial[rows], True, True)
        belongs = trial[:, None] == np.arange(len(trials))
        return self._by_trial(values, first) | {"bias": values["pull"] @ belongs.astype(float)}

    def compiled(self, layout):
        trials = np.arange(len(self.rows.counts))
        sums = Sums(layout.indices["pull"], layout.size + self.rows.trial, Next())
        by_trial = replace(layout, indices=self._by_trial(layout.indices, self.rows.first))
        return Compiled(by_trial.with_outputs({"bias": trials}, len(trials)), _log_likelihood, sums)


@dataclass(frozen=True)
class VoteFamily(Family):
    votes: str  # the column that lists them, as in "+-+"

    kind = "VoteModel"
    process = Hazards()
    parameters = PARAMETERS

    def record(self):
        return {"votes": self.votes}

    @classmethod
    def from_record(cls, record):
        return cls(record["votes"])

    def input_maps(self, trials, task, is_new):
        lists = trials.table[self.votes].tolist()
        signs = np.array([1.0 if vote == "+" else -1.0 for vote in "".join(lists)])
        positions = np.concatenate([np.arange(len(votes)) for votes in lists])
        rows = Rows(np.array([*map(len, lists)]), {"position": positions}, ("pull",), "vote")
        return [Sign("pull", signs), Tally(rows)]

    def advise(self, spec, values):
        if np.mean(values["pull"]) >= 0:
            return Advice()
        return Advice(notes=["People go against their advisers. Check which vote means left."])

    def describe(self, spec):
        line = f"{len(spec.rows):,} votes from the column {self.votes}"
        return Description("a race of three responses that follows votes", [line])
