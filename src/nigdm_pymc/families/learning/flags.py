"""`LearningModel` on the command line."""

from typing import Literal

from ...models.registration import Flag, Registration
from .parameters import OF_LEARNERS

REGISTRATION = Registration(
    model="nigdm_pymc.families.learning.model:LearningModel",
    noun="learning model",
    parameters={name: x for name, x in OF_LEARNERS.items() if name != "v"},
    flags=(
        Flag("learner", "Fit a bandit task with this rule.", "nig|delta"),
        Flag("trial", "With --learner: the trial number.", "COLUMN"),
        Flag("block", "With --learner: learning restarts.", "COLUMN"),
        Flag(
            "options",
            "With --learner: twice, the upper then the lower option.",
            "COLUMN",
            list[str],
        ),
        Flag(
            "rewards",
            "With --learner: once for the chosen option, or twice, as --options.",
            "COLUMN",
            list[str],
        ),
        Flag("feedback", "With two --rewards: which were seen.", type=Literal["chosen", "both"]),
        Flag("reward_centre", "Default: the rewards' mean.", "NUMBER", float),
        Flag("reward_scale", "Default: the rewards' SD.", "NUMBER", float),
    ),
    chosen_by="learner",
    how="--learner nig or --learner delta",
)
