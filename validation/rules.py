"""Are written learning rules recovered and told apart, and do they fit real data?

python validation/rules.py [race] [rates] [kalman] [memory] [nig] [counterfactual]
python validation/rules.py miletic collins

The last two read their files from the folder NIGDM_DATA_DIR.
"""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from common import QUIET, SEEDS, design, main, picked, recovered, state
from scipy.special import logit

import nigdm_pymc as nigdm

SUBJECTS = 10
DELTA = "Q + speed * seen * (reward - Q)"
SHARE = "Beta(2, 4)"
ORDER = {"trial": "trial", "block": "block"}
PAIR = ORDER | {"rewards": ("reward_upper", "reward_lower"), "feedback": "chosen"}
FOUR = ORDER | {"rewards": [f"reward_{k}" for k in range(1, 5)], "feedback": "chosen"}
PLAIN = {"subject": "subject", "st": 0, "lapse_max": 5}
WIENER = PLAIN | {"sv": 0, "sn": 0}
SHARED = "1 + (0|subject)"
EACH = "1 + (1|subject)"

type Build = Callable[[pd.DataFrame], nigdm.Model | nigdm.RaceModel]


def bandit(means: list[float], seed: int, **given: object) -> pd.DataFrame:
    return nigdm.bandit_design(means, **{"subjects": SUBJECTS} | given, random_seed=seed)


def truth_of(**typical: tuple[float, float]) -> dict[str, float]:
    """From each parameter's intercept and SD between subjects, on the scale of its link."""
    intercepts = {f"{name}_Intercept": mean for name, (mean, _) in typical.items()}
    return intercepts | {f"{name}_sd_subject": sd for name, (_, sd) in typical.items()}


TIME = {"t": (np.log(0.3), 0.1)}
BOUNDARY = {"a": (np.log(1.8), 0.15)}


def recovers(
    build: Build,
    table: Callable[[int], pd.DataFrame],
    truth: Mapping[str, float],
    draws: int = 1000,
) -> bool:
    def fit(seed: int) -> nigdm.Fit:
        trials = build(table(seed)).simulate({**truth, "lapse": 0.01}, random_seed=seed)
        return build(trials).fit(draws, random_seed=seed, **QUIET)

    return recovered(map(fit, SEEDS), {name: x for name, x in truth.items() if "_sd_" not in name})


def race() -> bool:
    """A delta rule with a race of four."""
    rule = nigdm.Learning(start={"Q": 0.5}, update={"Q": DELTA}, **FOUR)
    given = {
        "v": "v0 + w * (Q - Q_others)",
        "define": {"v0": "1", "w": "1", "speed": "1"},
        "priors": {"v0": "LogNormal(0, 0.7)", "w": "LogNormal(0.5, 0.7)", "speed": SHARE},
    }
    truth = truth_of(v0=(0.2, 0.15), w=(1.0, 0.2), speed=(logit(0.25), 0.4), **BOUNDARY, **TIME)
    return recovers(
        lambda trials: nigdm.RaceModel(trials, learning=rule, **given, **PLAIN),
        lambda seed: bandit([0.8, 0.6, 0.4, 0.2], seed, responses=4, trials=40, blocks=4),
        truth,
    )


def rates() -> bool:
    """Two rates, with perseveration."""
    update = {
        "Q": "Q + seen * where(reward > Q, gain, loss) * (reward - Q)",
        "H": "H + speed * shown * (chosen - H)",
    }
    rule = nigdm.Learning(start={"Q": 0.5, "H": 0}, update=update, **PAIR)
    given = {
        "v": "w * (Q_upper - Q_lower) + habit * (H_upper - H_lower)",
        "define": {"w": EACH, "habit": EACH, "gain": EACH, "loss": EACH, "speed": SHARED},
        "priors": dict.fromkeys(["gain", "loss", "speed"], SHARE)
        | {"w": "LogNormal(0.5, 0.7)", "habit": "Normal(0, 1)"},
        "links": {"w": "log", "gain": "logit", "loss": "logit"},
    }
    truth = truth_of(w=(1.0, 0.2), habit=(0.5, 0.15), gain=(0.0, 0.3), loss=(logit(0.2), 0.3))
    return recovers(
        lambda trials: nigdm.Model(trials, learning=rule, **given, **WIENER),
        lambda seed: bandit([0.7, 0.3], seed, trials=60, blocks=6, reversals=[20, 40]),
        truth | truth_of(**BOUNDARY, **TIME) | {"speed": 0.5},
    )


def kalman() -> bool:
    """A Kalman filter whose uncertainty draws choices. The rewards' variance is known to be 1."""
    update = {"M": "M + seen * S / (S + 1) * (reward - M)", "S": "S / (1 + seen * S) + drifting"}
    rule = nigdm.Learning(start={"M": 0, "S": 2}, update=update, **PAIR)
    given = {
        "v": "w * (M_upper - M_lower) + bonus * (sqrt(S_upper) - sqrt(S_lower))",
        "define": {"w": "1", "bonus": "1", "drifting": "1"},
        "priors": {
            "w": "LogNormal(0, 0.7)",
            "bonus": "Normal(0, 1)",
            "drifting": "LogNormal(-2, 1)",
        },
    }
    truth = truth_of(w=(0.0, 0.2), bonus=(0.5, 0.15), drifting=(-2.0, 0.3), **BOUNDARY, **TIME)
    return recovers(
        lambda trials: nigdm.Model(trials, learning=rule, **given, **WIENER),
        lambda seed: bandit([0.6, -0.6], seed, sd=1, trials=60, blocks=4, reversals=[20, 40]),
        truth,
    )


def memory() -> bool:
    """No rewards. The threshold of a response falls if its stimulus has come often of late."""
    rule = nigdm.Learning(start={"M": 0.5}, update={"M": "M + speed * (match - M)"}, trial="trial")
    given = {
        "stimulus": "side",
        "a": "a0 * exp(-shift * (M - M_others))",
        "define": {"a0": "1", "shift": "1", "speed": "1"},
        "priors": {"a0": "LogNormal(0, 0.5)", "shift": "Normal(0, 0.5)", "speed": SHARE},
    }

    def table(seed: int) -> pd.DataFrame:
        trials = design(1, subject=SUBJECTS, trial=300)
        return trials.assign(
            side=np.random.default_rng(seed).choice(["left", "right"], len(trials))
        )

    truth = truth_of(a0=(0.2, 0.15), shift=(0.3, 0.05), speed=(logit(0.3), 0.3), **TIME)
    truth |= {"v_Intercept": 1.0, "v_match[True]": 1.8, "v_sd_subject": 0.2}
    truth |= {"v_match_sd_subject[True]": 0.2}
    return recovers(
        lambda trials: nigdm.RaceModel(trials, learning=rule, **given, **PLAIN),
        table,
        truth,
    )


def nig_race(trials: pd.DataFrame) -> nigdm.RaceModel:
    """As in docs/guide/learning.md."""
    update = {
        "mu": "mu + seen * (reward - mu) / (kappa + 1)",
        "kappa": "kappa + seen",
        "alpha": "alpha + seen / 2",
        "beta": "beta + seen * kappa * (reward - mu)**2 / (2 * (kappa + 1))",
    }
    start = {"mu": "mu0", "kappa": "kappa0", "alpha": 4, "beta": 4}
    return nigdm.RaceModel(
        trials,
        learning=nigdm.Learning(start=start, update=update, **FOUR),
        v="rate * mu / s",
        a="threshold / s",
        sv="sqrt(rate / kappa)",
        sn="1 / sqrt(alpha)",
        define={
            "s": "sqrt(rate * beta / alpha)",
            "rate": "1",
            "threshold": "1",
            "mu0": SHARED,
            "kappa0": SHARED,
        },
        priors={
            "rate": "LogNormal(0, 1)",
            "threshold": "LogNormal(1, 0.7)",
            "mu0": "Normal(2, 1)",
            "kappa0": "LogNormal(0.5, 1)",
        },
        **PLAIN,
    )


def nig() -> bool:
    """NIG beliefs about four arms, which drive an NIG race."""
    truth = truth_of(rate=(np.log(2), 0.2), threshold=(np.log(3), 0.15), **TIME)
    return recovers(
        nig_race,
        lambda seed: bandit(
            [3, 2, 1.5, 1], seed, sd=1, responses=4, trials=25, blocks=4, subjects=6
        ),
        truth | {"mu0": 2.0, "kappa0": 2.0},
        draws=600,  # a trial costs several times what the other races' do
    )


def counterfactual() -> bool:
    """Against a delta rule, in a task with reversals."""
    updates = ("Q + speed * shown * (where(chosen, received, 1 - received) - Q)", DELTA)
    given = {
        "v": "w * (Q_upper - Q_lower)",
        "define": {"w": "1", "speed": "1"},
        "priors": {"w": "LogNormal(0.5, 0.7)", "speed": SHARE},
    }
    truth = truth_of(w=(0.7, 0.2), speed=(logit(0.3), 0.4), **BOUNDARY, **TIME) | {"lapse": 0.01}

    def model(trials: pd.DataFrame, update: str) -> nigdm.Model:
        rule = nigdm.Learning(start={"Q": 0.5}, update={"Q": update}, **PAIR)
        return nigdm.Model(trials, learning=rule, **given, **WIENER)

    def pair(seed: int) -> tuple[nigdm.Fit, ...]:
        table = bandit([0.8, 0.2], seed, trials=80, blocks=2, reversals=[20, 40, 60])
        trials = model(table, updates[0]).simulate(truth, random_seed=seed)
        return tuple(model(trials, x).fit(random_seed=seed, **QUIET) for x in updates)

    return picked(map(pair, SEEDS), is_nested=False)


def converges(model: nigdm.RaceModel) -> bool:
    fit = model.fit(random_seed=SEEDS[0], **QUIET)
    print(model, fit.diagnose(), state(fit), sep="\n")
    print(fit.parameters(by=[]).round(3).to_string(index=False))
    return fit.diagnose().ok


def miletic() -> bool:
    """The advantage race, on the 55 subjects whom Miletić et al. (2021) kept."""
    trials = nigdm.read_trials(
        Path(os.environ["NIGDM_DATA_DIR"], "miletic2021_exp1.RData"),
        response="choiceDirection",
        choices=["left", "right"],
        query="not excl",
    )
    rule = nigdm.Learning(
        start={"Q": 0},
        update={"Q": "Q + speed * seen * (reward / 100 - Q)"},
        trial="TrialNumber",
        options=("appear_left", "appear_right"),
        rewards="outcome",
    )
    priors = {"v0": "Normal(2, 2)", "wd": "Normal(0, 2)", "ws": "Normal(0, 1)", "speed": SHARE}
    model = nigdm.RaceModel(
        trials,
        subject="pp",
        learning=rule,
        v="v0 + wd * (Q - Q_others) + ws * (Q + Q_others)",
        define=dict.fromkeys(priors, "1"),
        priors=priors,
    )
    return converges(model)


def collins() -> bool:
    """A race of three with decay, on the first 20 subjects of Collins and Frank (2012)."""
    from scipy.io import loadmat

    matrix = loadmat(Path(os.environ["NIGDM_DATA_DIR"], "collins2012_rlwm.mat"))["expe_data"]
    names = ["subject", "block", "set_size", "trial", "stimulus", "choice", "won", "rt"]
    table = pd.DataFrame(matrix[:, [0, 1, 2, 3, 4, 9, 12, 13]], columns=names)
    table = table[table["subject"].isin(table["subject"].unique()[:20])]
    table.loc[table["choice"] == -1, ["choice", "won", "rt"]] = np.nan
    rule = nigdm.Learning(
        start={"Q": 1 / 3},
        update={"Q": f"{DELTA} + (1 - seen) * decay * (1 / 3 - Q)"},
        context="stimulus",
        rewards="won",
        **ORDER,
    )
    priors = {
        "v0": "Normal(2, 2)",
        "w": "Normal(0, 3)",
        "speed": "Beta(2, 2)",
        "decay": "Beta(1, 9)",
    }
    model = nigdm.RaceModel(
        nigdm.read_trials(table, response="choice", choices=[1, 2, 3]),
        subject="subject",
        learning=rule,
        v="v0 + w * (Q - Q_others)",
        define=dict.fromkeys(priors, "1"),
        priors=priors,
    )
    return converges(model)


if __name__ == "__main__":
    studies = (race, rates, kalman, memory, nig, counterfactual, miletic, collins)
    main({study.__name__: study for study in studies})
