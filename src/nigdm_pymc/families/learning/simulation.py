"""What a learner would do: one step ahead of the person, or on its own. And what it believes."""

import numpy as np
import pandas as pd

from ...likelihood.task import Task
from ...support.arrays import Floats, Indices, Simulator, Values
from . import agents
from .bandits import stand_ins
from .feedback import pauses, seen_rewards
from .history import History
from .learner import Learner, Named


def one_step_ahead(learner: Learner, history: History, task: Task, deadlines: Floats) -> Simulator:
    """Each decision from the beliefs that the recorded choices and rewards led to."""
    count = len(history.steps)
    names = list(learner.parameters)
    own = {name: k * count + np.arange(count) for k, name in enumerate(names)}
    places = history.parameter_places(learner, own)
    outputs = history.output_places(learner, 0)

    def draw(values: Values, rng: np.random.Generator) -> Values:
        values = learner.tied(values)
        point = np.concatenate([np.broadcast_to(values[name], count) for name in names])
        learnt = learner.compiled.outputs(history.sequences, places, point)
        values |= {name: learnt[where] for name, where in outputs.items()}
        return task.simulate(learner.process, values, deadlines, rng)

    return draw


def own_choices(learner: Learner, history: History, task: Task, deadlines: Floats) -> Simulator:
    """Agents that learn from what they choose, and get no feedback where the table has none.

    Steps that have no row happen as recorded.
    """
    layout = history.layout
    limits = deadlines[history.sources]
    fill = stand_ins(history.sequences, history.paid.ravel(), pd.factorize(history.names)[0])
    withheld = history.withheld()

    def draw(values: Values, rng: np.random.Generator) -> Values:
        paid = fill(rng).reshape(-1, 2)
        seen = history.seen.copy()
        rt = np.empty(len(paid))
        response = np.empty(len(paid), dtype=np.int64)
        paused = np.zeros(len(history.sequences.options), dtype=bool)  # in each sequence

        def choose(steps: Indices, decision: Named) -> tuple[Floats, Indices]:
            drawn = task.simulate(learner.process, dict(decision), limits[steps], rng)
            rt[steps] = drawn["rt"]
            response[steps] = drawn["response"]
            is_free = history.rows[steps] >= 0
            runs = history.runs[steps]
            free = steps[is_free]
            paid[free] = np.where(withheld(free, response[free]), np.nan, paid[free])
            seen[free] = seen_rewards(paid[free], response[free], layout.feedback)
            seen[free[response[free] == 0]] = np.nan
            answered = np.where(is_free, response[steps], history.response[steps]) != 0
            paused[runs] = pauses(seen[steps], answered, paused[runs])
            return history.standard(seen[steps]), paused[runs].astype(np.intp)

        agents.act(learner, history.sequences, history.by_step(learner.tied(values)), choose)
        rewards = (seen if layout.feedback == "both" else paid).T
        if len(layout.rewards) == 1:
            rewards = np.fmax(*seen.T)[None]
        columns: dict[str, np.ndarray] = {"rt": rt, "response": response}
        columns |= dict(zip(layout.rewards, rewards, strict=True))
        return {name: column[history.steps] for name, column in columns.items()}

    return draw


def belief_table(
    learner: Learner, history: History, trials: pd.DataFrame, values: Values
) -> pd.DataFrame:
    """A row for each trial and each option of its sequence, in the rewards' own units."""
    layout = history.layout
    sequences = history.sequences
    own = history.by_step({name: learner.tied(values)[name] for name in learner.parameters})
    found: dict[str, Floats] = {}
    for steps, belief in agents.walk(learner, sequences, own):
        for name, value in learner.describe(belief).items():
            if name not in found:
                found[name] = np.empty((len(history.rows), value.shape[1]))
            found[name][steps] = value * layout.reward_scale
    found["mean"] += layout.reward_centre
    counts = np.where(history.rows >= 0, sequences.options[history.runs], 0)
    step, option = np.nonzero(np.arange(counts.max()) < counts[:, None])
    first = (np.cumsum(sequences.options) - sequences.options)[history.runs[step]]
    shown = sequences.shown.reshape(-1, 2)[step] == option[:, None]
    table = trials[[*layout.runs, layout.trial]].iloc[history.rows[step]].reset_index(drop=True)
    columns = {
        "option": np.concatenate(history.option_names)[first + option],
        "reward_seen": np.fmax(*np.where(shown, history.seen[step], np.nan).T),
        **{name: value[step, option] for name, value in found.items()},
    }
    return table.rename(columns={name: f"{name}_original" for name in columns}).assign(**columns)
