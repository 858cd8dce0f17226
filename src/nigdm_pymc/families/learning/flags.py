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
        Flag("trial", "For learning: the trial number.", "COLUMN"),
        Flag("block", "For learning: where it restarts.", "COLUMN"),
        Flag(
            "options",
            "For learning: once for each response, the upper first or as in --choices.",
            "COLUMN",
            list[str],
        ),
        Flag(
            "rewards",
            "For learning: once for the chosen option, or as --options.",
            "COLUMN",
            list[str],
        ),
        Flag(
            "feedback",
            "With several --rewards: which were seen.",
            type=Literal["chosen", "all", "both"],
        ),
        Flag("reward_centre", "Default: the rewards' mean.", "NUMBER", float),
        Flag("reward_scale", "Default: the rewards' SD.", "NUMBER", float),
    ),
    chosen_by="learner",
    how="--learner nig or --learner delta",
)
