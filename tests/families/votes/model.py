"""The constructor of the family, its figure, and its flag."""

from families.votes.family import PARAMETERS, VoteFamily
from families.votes.process import RESPONSES
from matplotlib.figure import Figure

from nigdm_pymc.models.base import BaseModel, OwnFigure
from nigdm_pymc.models.registration import Flag, Registration
from nigdm_pymc.trials.checked import checked_trials


class VoteModel(BaseModel):
    family_type = VoteFamily

    def __init__(
        self,
        trials,
        *,
        votes,
        speed="1",
        pull="1",
        t="1",
        lapse="1",
        omission=None,
        fast_guess=None,
        guess_time=None,
        subject=None,
        stimulus=None,
        deadline=None,
        rt_range=None,
        lapse_max=None,
        define=None,
        priors=None,
    ):
        super().__init__(locals())

    @classmethod
    def _read(cls, arguments):
        return checked_trials(arguments["trials"], RESPONSES.codes, RESPONSES.names)

    def figures(self, fit):
        def draw():
            figure = Figure()
            figure.subplots().hist(self.trials[self.spec.family.votes].str.len())
            return figure

        return [OwnFigure("The figure of votes", "Votes on a trial.", draw, "The advisers")]


REGISTRATION = Registration(
    model="families.votes.model:VoteModel",
    noun="model of votes",
    parameters=PARAMETERS,
    flags=(Flag("votes", "Follow the votes in this column.", "COLUMN"),),
    chosen_by="votes",
    how="--votes COLUMN",
)
