"""Write the simulated data sets, and their true values: python data/make.py [folder]"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import nigdm_pymc as nigdm

HIERARCHICAL = {
    "v_Intercept": 1.8,
    "v_condition[hard]": -1.0,
    "v_sd_subject": 0.3,
    "v_condition_sd_subject[hard]": 0.2,
    "a": 1.6,
    "a_sd_subject": 0.15,
    "t": 0.35,
    "t_sd_subject": 0.15,
    "sv": 0.8,
    "sn": 0.35,
    "lapse": 0.01,
}
# The NIG with mu = 1, kappa = 1 and alpha = beta = 4
SCHEMES = {"v": 1.0, "a": 1.5, "t": 0.3, "sv": 1.0, "sn": 0.5, "dt": 0.001}
ARMS = {"v0_Intercept": 1.2, "w_Intercept": 2.5, "speed_Intercept": -1.1, "a_Intercept": 0.4}
ARMS |= {"v0_sd_subject": 0.2, "w_sd_subject": 0.4, "speed_sd_subject": 0.4, "a_sd_subject": 0.1}
ARMS |= {"t_Intercept": -1.2, "t_sd_subject": 0.1, "lapse": 0.01}
LEARNING = {
    "rate": 2.0,
    "rate_sd_subject": 0.3,
    "forgetting": 0.1,
    "forgetting_sd_subject": 0.5,
    "mu0": 0.0,
    "kappa0": 2.0,
    "sigma0": 0.6,
    "a": 2.4,
    "a_sd_subject": 0.15,
    "t": 0.4,
    "t_sd_subject": 0.15,
    "lapse": 0.01,
}
DOTS = {"k_Intercept": 4.0, "k_sd_id": 0.8, "g": 0.7, "a": 1.6, "t": 0.3}
DOTS |= {"a_sd_id": 0.15, "t_sd_id": 0.15}
ARROWS = {"v_Intercept": 0.8, "v_match[True]": 2.2, "v_sd_id": 0.3, "v_match_sd_id[True]": 0.4}
ARROWS |= {"a_Intercept": 0.5, "a_instruction[speed]": -0.4, "a_sd_id": 0.15}
ARROWS |= {"a_instruction_sd_id[speed]": 0.1, "t": 0.25, "t_sd_id": 0.15, "lapse": 0.01}
# The correlations hold within each group, and at each visit.
RETEST = {"v_sd": {"control": 0.35, "patient": 0.7}, "r_visits": 0.8, "r_v_a": 0.5, "r_v_span": 0.5}
SNACKS = {"d": 0.3, "d_sd_id": 0.25, "theta": 0.4, "theta_sd_id": 0.15, "a": 2.6, "a_sd_id": 0.15}
SNACKS |= {"t": 0.4, "t_sd_id": 0.15}
RATINGS = {"v_coherence": 5.0, "v_coherence_sd_id": 0.8, "a": 1.6, "a_sd_id": 0.15, "t": 0.33}
RATINGS |= {"t_sd_id": 0.15, "sv": 0.6, "st": 0.1, "lapse": 0.01, "post_time_Intercept": -0.2}
RATINGS |= {"post_time_prompt[immediate]": -1.0, "post_time_sd_id": 0.25, "criteria": 1.1}
RATINGS |= {"criteria_sd_id": 0.25, "gap_1": 0.9, "gap_1_sd_id": 0.2}
LAPSE_MAX = 4.0


def drawn_values(table: pd.DataFrame) -> dict[str, float]:
    return {name: round(x, 4) for name, x in table.attrs["truth"].items()}


def bandit() -> pd.DataFrame:
    """NIG learners who choose among four options, two at a time, and see both rewards."""
    design = nigdm.bandit_design(
        [54, 50, 40, 36], 5, trials=60, subjects=6, blocks=2, random_seed=5
    )
    model = nigdm.LearningModel(
        design.drop(columns=["mean_upper", "mean_lower"]).round().astype(int),
        subject="subject",
        block="block",
        trial="trial",
        options=("upper", "lower"),
        rewards=("reward_upper", "reward_lower"),
        st=0,
        lapse_max=LAPSE_MAX,
    )
    return model.simulate(LEARNING, random_seed=6).astype(
        {"reward_upper": int, "reward_lower": int}
    )


def arms() -> pd.DataFrame:
    """Delta-rule learners who press one of four keys, and see only whether that one won."""
    design = nigdm.bandit_design(
        [0.8, 0.5, 0.3, 0.2], responses=4, trials=50, subjects=8, blocks=4, random_seed=11
    )
    keys = np.array(["d", "f", "j", "k"])
    columns = [f"reward_{k}" for k in range(1, 5)]
    rows = np.arange(len(design))[:, None]
    turned = (np.arange(4) + design[["block"]].to_numpy()) % 4  # so the best key changes
    design[columns] = design[columns].to_numpy()[rows, turned]
    rule = nigdm.Learning(
        start={"Q": 0.5},
        update={"Q": "Q + speed * seen * (reward - Q)"},
        trial="trial",
        block="block",
        rewards=columns,
        feedback="chosen",
    )
    priors = {"v0": "Normal(1.5, 2)", "w": "Normal(0, 3)", "speed": "Beta(2, 4)"}
    model = nigdm.RaceModel(
        design,
        subject="subject",
        learning=rule,
        v="v0 + w * (Q - Q_others)",
        define=dict.fromkeys(priors, "1"),
        priors=priors,
        st=0,
        lapse_max=LAPSE_MAX,
    )
    trials = model.simulate(ARMS, random_seed=12)
    chosen = trials["response"].to_numpy() - 1
    won = trials[columns].to_numpy()[rows[:, 0], chosen].astype(int)
    return trials[["subject", "block", "trial", "rt"]].assign(key=keys[chosen], won=won)


def dots() -> pd.DataFrame:
    """The drift is a power of the coherence `c`, which is signed by the direction of motion."""
    levels = (-0.5, -0.2, -0.05, 0, 0.05, 0.2, 0.5)
    rows = [(s, c) for s in range(1, 9) for c in levels for _ in range(40)]
    model = nigdm.Model(
        pd.DataFrame(rows, columns=["id", "c"]),
        subject="id",
        v="k * sign(c) * abs(c)**g",
        define={"k": "1 + (1|id)", "g": "1"},
        priors={"k": "Normal(0, 5)", "g": "LogNormal(0, 0.5)"},
        sv=0,
        sn=0,
        lapse=0,
    )
    return model.simulate(DOTS, random_seed=7)


def arrows() -> pd.DataFrame:
    """Four keys for four directions, with lower thresholds under an instruction to be fast."""
    keys, instructions = ["left", "up", "right", "down"], ("accuracy", "speed")
    rows = [(s, i, k) for s in range(1, 9) for i in instructions for k in keys for _ in range(30)]
    model = nigdm.RaceModel(
        pd.DataFrame(rows, columns=["id", "instruction", "target"]),
        choices=keys,
        subject="id",
        stimulus="target",
        v="match + (match||id)",
        a="instruction + (instruction||id)",
        st=0,
        lapse_max=LAPSE_MAX,
    )
    trials = model.simulate(ARROWS, random_seed=9)
    trials["response"] = np.array(keys)[trials["response"] - 1]
    return trials


def ratings() -> pd.DataFrame:
    """By 2DSD. Evidence goes on for longer if the prompt for the rating is delayed."""
    levels = [range(1, 7), ["delayed", "immediate"], [0.05, 0.15, 0.35], ["left", "right"]]
    cells = pd.MultiIndex.from_product(levels, names=["id", "prompt", "coherence", "side"])
    model = nigdm.ConfidenceModel(
        cells.repeat(20).to_frame(index=False),
        rating=("confidence", [1, 2, 3]),
        subject="id",
        stimulus=("side", "right"),
        v="0 + coherence + (0 + coherence|id)",
        post_time="prompt + (1|id)",
        lapse_max=LAPSE_MAX,
    )
    return model.simulate(RATINGS, random_seed=13)


def snacks() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Choices between two rated snacks, and the fixations of each trial, in milliseconds."""
    rng = np.random.default_rng(10)
    design = pd.DataFrame(np.indices((6, 80)).reshape(2, -1).T + 1, columns=["id", "trial"])
    design["left"] = rng.integers(1, 10, len(design))
    design["right"] = (design["left"] + rng.integers(-3, 4, len(design))).clip(0, 10)
    looks = 60  # which outlast every decision
    planned = design.loc[design.index.repeat(looks), ["id", "trial"]]
    planned["item"] = (rng.integers(2, size=(len(design), 1)) + np.arange(looks)).ravel() % 2 + 1
    planned["duration"] = rng.lognormal(np.log(450), 0.5, len(planned)).round()
    model = nigdm.PiecewiseModel(
        design,
        stages=planned,
        on=["id", "trial"],
        subject="id",
        v="d * where(item == 1, left - theta * right, theta * left - right)",
        define={"d": "1", "theta": "1"},
        priors={"d": "LogNormal(-1, 1)", "theta": "Normal(0.5, 0.5)"},
        st=0,
        lapse=0,
    )
    trials = model.simulate(SNACKS, random_seed=11)
    onsets = planned.groupby(level=0)["duration"].cumsum() - planned["duration"]
    unlisted = 300  # as in real records, which lack the first latency and the saccades
    ends = (1000 * trials["rt"]).round() - unlisted
    left = ends.loc[planned.index].to_numpy() - onsets.to_numpy()
    seen = planned.assign(duration=np.minimum(planned["duration"], left).astype(int))[left > 0]
    return trials[[*design, "rt", "response"]], seen


def retest() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Sixty people at two visits, and their scores. Two have no scores, and one has no trials."""
    rng, count = np.random.default_rng(8), 61
    trait, first, second, other, t, span, anxiety = rng.standard_normal((7, count))
    stable = RETEST["r_visits"] ** 0.5
    v = stable * trait + np.sqrt(1 - stable**2) * np.array([first, second])
    a, span = (
        (r := RETEST[name] / stable) * trait + np.sqrt(1 - r**2) * own
        for name, own in (("r_v_a", other), ("r_v_span", span))
    )
    groups = np.resize(list(RETEST["v_sd"]), count)
    v = 1.2 + v * [RETEST["v_sd"][group] for group in groups]
    who, visit, _ = np.indices((count - 1, 2, 50)).reshape(3, -1)
    a, t = 1.6 * np.exp(0.2 * a), 0.3 * np.exp(0.15 * t)
    drawn = nigdm.simulate(len(who), v=v[visit, who], a=a[who], t=t[who], random_seed=rng)
    visits = np.array(["first", "second"])[visit]
    trials = pd.DataFrame({"id": who + 1, "group": groups[who], "visit": visits})
    scores = {"id": np.arange(count) + 1, "span": 30 + 6 * span, "anxiety": 40 + 9 * anxiety}
    table = pd.DataFrame(scores).round().astype(int).drop([6, 22])
    return trials.join(drawn[["rt", "response"]]), table


def main(folder: Path) -> None:
    rows = [(s, c) for s in range(1, 13) for c in ("easy", "hard") for _ in range(100)]
    design = pd.DataFrame(rows, columns=["subject", "condition"])
    formula = "condition + (condition||subject)"
    model = nigdm.Model(design, subject="subject", v=formula, st=0, lapse_max=LAPSE_MAX)
    tables = {"hierarchical": model.simulate(HIERARCHICAL, random_seed=1)}
    drawn = drawn_values(tables["hierarchical"])
    truth = {"hierarchical": {"v": formula, "lapse_max": LAPSE_MAX, **drawn}}
    for seed, scheme in enumerate(("between", "conditioned", "independent"), 2):
        tables[scheme] = nigdm.simulate(2000, sampling=scheme, random_seed=seed, **SCHEMES)
        truth[scheme] = SCHEMES
    tables["bandit"] = bandit()
    truth["bandit"] = {"learner": "nig", "lapse_max": LAPSE_MAX, **drawn_values(tables["bandit"])}
    tables["arms"] = arms()
    truth["arms"] = drawn_values(tables["arms"])
    tables["dots"] = dots()
    tables["retest"], tables["scores"] = retest()
    truth |= {"dots": drawn_values(tables["dots"]), "retest": RETEST}
    tables["arrows"] = arrows()
    truth["arrows"] = drawn_values(tables["arrows"])
    tables["snacks"], tables["fixations"] = snacks()
    truth["snacks"] = drawn_values(tables["snacks"])
    tables["ratings"] = ratings()
    truth["ratings"] = drawn_values(tables["ratings"])
    for name, table in tables.items():
        table.round(3).to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")
    (folder / "truth.json").write_text(json.dumps(truth, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
