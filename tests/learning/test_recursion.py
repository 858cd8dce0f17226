"""The compiled rule against a plain loop, and its likelihood against fixed values by trial."""

import numpy as np
import pytest
from designs import quiet, working
from hypothesis import example, given, settings
from hypothesis import strategies as st
from learning.plain_rules import DELTA, columns, learnt, quiet_model, task
from pymc.model.transform.conditioning import remove_value_transforms
from scipy.special import expit

import nigdm_pymc as nigdm
from nigdm_pymc.inference.log_likelihood import Likelihood
from nigdm_pymc.pymc_backend.variables import initial_values

WORDS = ["shown", "chosen", "seen", "reward", "received", "any_seen", "response", "rt"]
LEAVES = st.sampled_from(["Q", "H", "Q", "H", "speed", "first", "size", "0.7", *WORDS])
FORMS = [
    "({} + {})",
    "({} - {})",
    "({} * {})",
    "({} / (1.5 + tanh({})))",
    "where({} > 0.33, {}, speed)",
    "where(chosen == seen, {}, {})",
    "where(cue == 'x' and not seen, {}, {})",
    "minimum({} + 0.123, {})",
    "(expit({}) * log(1 + ({})**2))",
    "sqrt(1 + exp(-({} - {})**2))",
]
ARITHMETIC = st.recursive(
    LEAVES, lambda x: st.builds(str.format, st.sampled_from(FORMS), x, x), max_leaves=5
)
GATES = st.sampled_from(["1", "seen", "shown", "chosen", "(1 - seen)", "chosen * seen"])
VALUES = {"w": 0.8, "speed_Intercept": 0.3, "speed_size": 0.2, "first": 0.4}


def slopes(likelihood, point):
    steps = 1e-6 * np.eye(len(point))
    return [(likelihood(point + h)[0] - likelihood(point - h)[0]) / 2e-6 for h in steps]


def with_fixed_values(model, v):
    """The same trials' log-likelihood, by a model that does not learn."""
    trials = model.trials.assign(**{f"v{k}": x for k, x in enumerate(v.T)})
    formula = "one * v0"
    if v.shape[1] > 1:
        terms = (f"v{k} * (accumulator == '{k + 1}')" for k in range(v.shape[1]))
        formula = f"one * ({' + '.join(terms)})"
    with quiet():
        plain = model.update(
            trials=trials,
            learning=None,
            v=formula,
            define={"one": "1"},
            priors={"one": "Normal(1, 1)"},
        )
    return plain.log_likelihood({"one": 1})


@settings(max_examples=30)
@example(("seen", "reward", "1", "Q"), 3, [9] * 20, "all", (True, False, True), 1)  # in wide groups
@given(
    st.tuples(GATES, ARITHMETIC, GATES, ARITHMETIC),
    st.sampled_from([2, 2, 3, 5]),
    st.lists(st.integers(1, 12), max_size=4),
    st.sampled_from(["won", "chosen", "all"]),
    st.tuples(st.booleans(), st.booleans(), st.booleans()),
    st.integers(0, 2**31),
)
def test_any_rule_is_the_plain_loop(texts, responses, lengths, feedback, options, seed):
    has_options, has_context, speed_varies = options
    update = {
        "Q": "Q + speed * {} * (tanh({} + 0.1 * H) - Q)".format(*texts[:2]),
        "H": "H + 0.4 * {} * (tanh({}) - H)".format(*texts[2:]),
    }
    rule = {
        "options": columns("option", responses) if has_options else None,
        "context": "cue" if has_context else None,
    }
    if feedback != "won":
        rule |= {"rewards": columns("paid", responses), "feedback": feedback}
    trials = task(seed, responses, [14, *lengths], pool=responses + 2)
    trials.loc[:1, "cue"] = ["x", "y"]
    model = quiet_model(
        trials,
        responses,
        {"Q": "first", "H": -0.2},
        update,
        rule,
        estimated=("w", "speed", "first"),
        define={"speed": "size" if speed_varies else "1"},
    )
    values = VALUES if speed_varies else {"w": 0.8, "speed": 0.3, "first": 0.4}
    speed = 0.3 + 0.2 * trials["size"] * speed_varies
    expected = learnt(trials, model.spec.learner.written, {"speed": speed, "first": 0.4}, responses)
    q = expected["Q"]
    others = (q.sum(axis=1, keepdims=True) - q) / (responses - 1)
    v = 0.8 * (q - others)[:, :1] if responses == 2 else 1 + 0.8 * (q - others)
    np.testing.assert_allclose(model.log_likelihood(values), with_fixed_values(model, v), atol=1e-6)
    likelihood, point = Likelihood(model.spec), working(model, values)
    np.testing.assert_allclose(likelihood(point)[1], slopes(likelihood, point), 1e-3, 1e-3)
    shown = model.beliefs(values).query("shown")
    for name, x in expected.items():
        np.testing.assert_allclose(np.sort(shown[name]), np.sort(x.ravel()), atol=1e-10)


def test_the_delta_rule_by_hand():
    trials = task(lengths=[4]).sort_values("trial").assign(response=1, rt=1.0, won=[1, 1, 0, 1])
    beliefs = quiet_model(trials).beliefs({"speed": 0.5})
    assert beliefs.query("option == 'upper'")["Q"].tolist() == [0.5, 0.75, 0.875, 0.4375]
    assert beliefs.query("option == 'lower'")["Q"].tolist() == [0.5] * 4


@settings(max_examples=10)
@given(
    st.lists(st.integers(-500, 500).map(lambda x: x / 100), min_size=1, max_size=30),
    st.floats(0.05, 20),
)
def test_nig_beliefs_are_the_batch_posterior(rewards, kappa):
    """Both as the guide writes the rule, and as the ready-made learner has it."""
    trials = task(lengths=[len(rewards) + 1]).sort_values("trial")
    trials = trials.assign(response=1, rt=1.0, won=[*rewards, 0])
    update = {
        "Q": "Q + seen * (reward - Q) / (kappa + 1)",
        "kappa": "kappa + seen",
        "beta": "beta + seen * kappa * (reward - Q)**2 / (2 * (kappa + 1))",
    }
    model = quiet_model(trials, 2, {"Q": 0.3, "kappa": kappa, "beta": 2}, update, estimated=["w"])
    written = model.beliefs({}).iloc[-2]
    with quiet():
        units = {"reward_centre": 0, "reward_scale": 1, "alpha0": 2}
        model = nigdm.LearningModel(trials, trial="trial", rewards="won", **units)
    ready = model.beliefs({"forgetting": 0, "mu0": 0.3, "kappa0": kappa, "sigma0": 1}).iloc[-2]
    # Gelman et al., Bayesian Data Analysis, section 3.3
    n, mean = len(rewards), np.mean(rewards)
    mu = (kappa * 0.3 + n * mean) / (kappa + n)
    beta = 2 + (n * np.var(rewards) + kappa * n / (kappa + n) * (mean - 0.3) ** 2) / 2
    found = [written["Q"], written["beta"], ready["mean"], ready["spread"] ** 2 * (1 + n / 2)]
    np.testing.assert_allclose(found, [mu, beta, mu, beta], rtol=1e-9, atol=1e-10)


def test_a_written_delta_rule_is_the_ready_made_one():
    trials = task(1)
    with quiet():
        ready = nigdm.LearningModel(
            trials,
            learner="delta",
            trial="trial",
            block="block",
            rewards="won",
            omission=0,
            deadline=2,
            mu0=0.5,
            reward_centre=0,
            reward_scale=1,
            lapse_max=3,
            a=1.2,
            t=0.2,
            st=0,
            lapse=0.02,
        )
    np.testing.assert_allclose(
        quiet_model(trials).log_likelihood({"w": 2, "speed": 0.3}),
        ready.log_likelihood({"gain": 2, "learning_rate": 0.3}),
    )


def test_defined_parameters_may_hold_steps_of_the_rule():
    trials = task(2).rename(columns={"won": "reward"})  # which the rule's own word hides
    define = {"error": "reward - Q", "rate": "expit(speed + size)"}
    steps = quiet_model(
        trials, update={"Q": "Q + rate * seen * error"}, rule={"rewards": "reward"}, define=define
    )
    rule = nigdm.Learning(start={"Q": 0.5}, update={"Q": DELTA}, trial="trial", rewards="reward")
    q = learnt(trials, rule, {"speed": expit(0.3 + trials["size"])})["Q"]
    expected = with_fixed_values(steps, q[:, :1] - q[:, 1:])
    np.testing.assert_allclose(steps.log_likelihood({"w": 1, "speed": 0.3}), expected)


@pytest.mark.parametrize("responses", [2, 3])
def test_a_reward_that_was_not_seen_never_enters(responses):
    trials, paid = task(3, responses), columns("paid", responses)
    update = {"Q": "Q + speed * (reward + received + seen + any_seen - Q)"}
    unchosen = trials[["response"]].to_numpy() != ((1, -1) if responses == 2 else (1, 2, 3))
    found = [
        quiet_model(
            table, responses, None, update, {"rewards": paid, "feedback": "chosen"}
        ).log_likelihood({"w": 1, "speed": 0.3})
        for table in (trials, trials.assign(**trials[paid].mask(unchosen, 99.0)))
    ]
    np.testing.assert_array_equal(*found)


def test_a_trial_that_is_left_out_teaches_at_the_rate_of_its_own_condition():
    trials = task(4, lengths=[40, 30])
    given = {"define": {"speed": "cue"}, "deadline": None}
    values = {"w": 2, "speed_Intercept": 0.1, "speed_cue[y]": 0.6}
    answered = trials.dropna(subset="rt")
    some = quiet_model(
        answered.assign(x=np.where(answered.index % 4, 0, np.nan)), **given, t="0.2 + 0 * w * x"
    )
    every = quiet_model(answered, **given)
    assert len(some.trials) < 0.8 * len(every.trials)
    expected = every.log_likelihood(values)[answered.index % 4 > 0]
    np.testing.assert_allclose(some.log_likelihood(values), expected)


def test_a_no_go_is_a_choice():
    trials = task(5).dropna(subset="rt")
    withheld = trials.assign(rt=trials["rt"].where(trials["response"] == 1))
    withheld["response"] = withheld["response"].clip(lower=0)
    expected = quiet_model(trials).beliefs({"speed": 0.3})["Q"]
    for table in (trials, withheld):
        found = quiet_model(table, no_go="lower").beliefs({"speed": 0.3})["Q"]
        np.testing.assert_allclose(found, expected)


def test_a_conflict_model_learns():
    trials = task(6).dropna(subset="rt")
    rule = nigdm.Learning(
        start={"C": 0}, update={"C": "C + speed * ((cue == 'y') - C)"}, trial="trial", block="block"
    )
    memory = learnt(trials, rule, {"speed": 0.4})["C"][:, 0]
    shared = {
        "congruency": ("cue", "x"),
        "a": 1.2,
        "t": 0.2,
        "st": 0,
        "pulse_time": 0.1,
        "lapse": 0,
    }
    shared |= {"v": 1.0, "priors": {"k": "Normal(0, 1)"}}
    with quiet():
        learning = nigdm.ConflictModel(
            trials,
            learning=rule,
            pulse="0.3 - k * C_upper",
            define={"k": "1", "speed": 0.4},
            **shared,
        )
        plain = nigdm.ConflictModel(
            trials.assign(C=memory), pulse="0.3 - k * C", define={"k": "1"}, **shared
        )
    np.testing.assert_allclose(
        *(x.log_likelihood({"k": 0.2}) for x in (learning, plain)), atol=1e-9
    )


@pytest.mark.usefixtures("uncompiled")
def test_the_pymc_model_agrees_and_knows_an_overflow():
    update = {
        "Q": "Q + seen * where(reward > Q, speed, H) * (reward - Q) + (1 - seen) * (size - Q) / 9",
        "H": "H * exp(speed * chosen)",
    }
    rule = {"options": columns("option", 2), "context": "cue"}
    formula = "w * tanh(Q_upper - Q_lower)"
    model = quiet_model(task(7), 2, {"Q": "speed", "H": 0.1}, update, rule, v=formula)
    plain = remove_value_transforms(model.pymc_model)
    function = plain.compile_fn(plain.datalogp, inputs=plain.value_vars, mode="FAST_COMPILE")
    points = [working(model, {"w": 1, "speed": x}) for x in (0.3, 900)]
    with np.errstate(all="ignore"):
        found = [function(initial_values(model.coefficients, x)) for x in points]
    assert found == pytest.approx([Likelihood(model.spec)(x)[0] for x in points], abs=1e-4)
    assert found[0] > found[1] == -np.inf
