"""Do the defaults converge on public data, read as they come?

    NIGDM_DATA_DIR=folder python validation/public_data.py [cavanagh roitman ...]

The folder must hold roitman_rts.csv (Roitman & Shadlen 2002, from PyDDM), hddm_rlddm_data.csv
(from HDDM) and eisenberg2019_stroop.csv.gz (Eisenberg et al. 2019, their stroop.csv.gz).
"""

import functools
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import QUIET, main, state

import nigdm_pymc as nigdm

FOLDER = Path(os.environ.get("NIGDM_DATA_DIR", ""))


def cavanagh() -> nigdm.Model:
    return nigdm.Model(nigdm.load_example("cavanagh"), subject="subj_idx", v="stim")


def roitman() -> nigdm.Model:
    trials = nigdm.load_example("roitman")
    return nigdm.Model(trials, subject="monkey", v="coh")


def roitman_cut() -> nigdm.Model:
    """One monkey, with the cut-offs of PyDDM's tutorial."""
    query = "monkey == 1 and rt > 0.1 and rt < 1.65"
    trials = nigdm.read_trials(FOLDER / "roitman_rts.csv", response="correct", query=query)
    return nigdm.Model(trials, v="coh")


def flanker() -> nigdm.Model:
    return nigdm.Model(nigdm.load_example("flanker"), subject="Subject", v="Comp")


def flanker_conflict() -> nigdm.ConflictModel:
    trials = nigdm.load_example("flanker")
    return nigdm.ConflictModel(trials, subject="Subject", congruency=("Comp", "comp"))


def speed_acc() -> nigdm.Model:
    """With the trials that its authors excluded."""
    trials, stimulus = nigdm.load_example("speed_acc"), ("stim_cat", "word")
    return nigdm.Model(trials, subject="id", stimulus=stimulus, v="stim_cat", a="condition")


def fontanesi(learner: str) -> nigdm.LearningModel:
    return nigdm.LearningModel(
        nigdm.load_example("fontanesi"),
        learner=learner,
        subject="participant",
        block="block_label",
        trial="trial_block",
        options=("cor_option", "inc_option"),
        rewards=("f_cor", "f_inc"),
    )


def rlddm(learner: str) -> nigdm.LearningModel:
    trials = nigdm.read_trials(FOLDER / "hddm_rlddm_data.csv")
    layout = {"block": "split_by", "trial": "trial", "rewards": "feedback"}
    return nigdm.LearningModel(trials, learner=learner, subject="subj_idx", **layout)


def stroop() -> nigdm.Model:
    """The first 60 people."""
    file = FOLDER / "eisenberg2019_stroop.csv.gz"
    trials = nigdm.read_trials(file, response="correct", query="exp_stage == 'test'")
    first = trials["worker_id"].isin(trials["worker_id"].unique()[:60])
    return nigdm.Model(trials[first], subject="worker_id", v="condition")


MODELS = {
    x.__name__: x for x in (cavanagh, roitman, roitman_cut, flanker, flanker_conflict, speed_acc)
}
MODELS |= {
    f"{task.__name__}_{learner}": functools.partial(task, learner)
    for task in (fontanesi, rlddm)
    for learner in ("delta", "nig")
}
MODELS["stroop"] = stroop


def converges(build: Callable[[], Any]) -> bool:
    began, model = time.process_time(), build()
    fit = model.fit("auto", random_seed=1, **QUIET)
    print(*model.notices, fit, state(fit), sep="\n")
    print(
        f"{fit.run['draws']:,} draws a chain, {time.process_time() - began:.0f} CPU s", flush=True
    )
    return fit.diagnose().ok


if __name__ == "__main__":
    main({name: functools.partial(converges, build) for name, build in MODELS.items()})
