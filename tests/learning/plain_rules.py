"""Rules as plain Python, option by option and trial by trial, and tasks to try them on."""

import math

import numpy as np
import pandas as pd
from designs import quiet

import nigdm_pymc as nigdm

DELTA = "Q + speed * seen * (reward - Q)"
FUNCTIONS = {
    "where": lambda test, yes, no: yes if test else no,
    "tanh": math.tanh,
    "expit": lambda x: 1 / (1 + math.exp(-x)),
    "exp": math.exp,
    "log": math.log,
    "sqrt": math.sqrt,
    "minimum": min,
    "maximum": max,
}


def codes_of(count):
    return (1, -1) if count == 2 else tuple(range(1, count + 1))


def task(seed=0, responses=2, lengths=(9, 1, 14), pool=4):
    """Shuffled rows, with missed trials and trials without feedback. Options change sides."""
    rng, rows = np.random.default_rng(seed), []
    for block, length in enumerate(lengths):
        for trial in range(length):
            options = rng.choice(max(pool, responses), responses, replace=False)
            rewards = rng.random(responses).round(2) + (np.nan if rng.random() < 0.15 else 0)
            side = rng.integers(responses)
            is_missed = trial > 0 and rng.random() < 0.1
            row = {"block": block, "trial": trial, "cue": rng.choice(["x", "y"])}
            row |= {"rt": np.nan if is_missed else rng.uniform(0.5, 1.2), "size": rng.random()}
            row |= {"response": 0 if is_missed else codes_of(responses)[side]}
            row |= {f"option_{k}": f"o{x}" for k, x in enumerate(options)}
            row |= {f"paid_{k}": x for k, x in enumerate(rewards)}
            rows.append(row | {"won": np.nan if is_missed else rewards[side]})
    trials = pd.DataFrame(rows).sample(frac=1, random_state=seed).reset_index(drop=True)
    return trials.astype({"response": float})


def columns(prefix, responses):
    return [f"{prefix}_{k}" for k in range(responses)]


def model_of(trials, responses=2, start=None, update=None, rule=None, **given):
    """A `Model`, or with more responses a race. Every name in `estimated` has a wide prior."""
    learning = nigdm.Learning(
        start=start or {"Q": 0.5},
        update=update or {"Q": DELTA},
        **{"trial": "trial", "block": "block", "rewards": "won"} | (rule or {}),
    )
    names = given.pop("estimated", ("w", "speed"))
    define = dict.fromkeys(names, "1") | given.pop("define", {})
    priors = dict.fromkeys(names, "Normal(0.3, 0.3)") | given.pop("priors", {})
    shared = {"st": 0, "lapse": 0.02, "lapse_max": 3, "a": 1.2, "t": 0.2, "deadline": 2}
    shared |= {"define": define, "priors": priors, "learning": learning, "omission": 0}
    if responses == 2:
        shared |= {"sv": 0, "sn": 0, "v": "w * (Q_upper - Q_lower)"}
        return nigdm.Model(trials, **shared | given)
    trials = trials.assign(response=trials["response"].replace(0, np.nan))
    shared |= {"choices": codes_of(responses), "v": "1 + w * (Q - Q_others)"}
    return nigdm.RaceModel(trials, **shared | given)


def quiet_model(*arguments, **given):
    with quiet():
        return model_of(*arguments, **given)


def _options(row, rule, count):
    names = [row[name] for name in rule.options] if rule.options else range(count)
    return [(row[rule.context] if rule.context else None, name) for name in names]


def _rewards(row, rule, chosen):
    """By response, or None where none was shown."""
    if isinstance(rule.rewards, str):
        paid = [row[rule.rewards]] * len(chosen)
    else:
        paid = [row[name] for name in rule.rewards] if rule.rewards else [np.nan] * len(chosen)
    sees_all = not isinstance(rule.rewards, str) and rule.feedback != "chosen"
    pairs = zip(paid, chosen, strict=True)
    return [x if (sees_all or is_chosen) and not np.isnan(x) else None for x, is_chosen in pairs]


def learnt(trials, rule, values, responses=2):
    """For each variable, its values before each trial, by row and response.

    A value may be a Series over the trials.
    """
    found = {name: pd.DataFrame(np.nan, trials.index, range(responses)) for name in rule.update}
    for _, block in trials.assign(**values).sort_values("trial").groupby("block"):
        rows = block.to_dict("index")
        state = {}
        for row in rows.values():
            for option in _options(row, rule, responses):
                start = {name: eval(str(x), {}, row) for name, x in rule.start.items()}
                state.setdefault(option, start)
        for index, row in rows.items():
            offered = _options(row, rule, responses)
            for name in rule.update:
                found[name].loc[index] = [state[option][name] for option in offered]
            chosen = [code == row["response"] for code in codes_of(responses)]
            rewards = _rewards(row, rule, chosen)
            received = sum(x or 0 for x, own in zip(rewards, chosen, strict=True) if own)
            for option, old in state.items():
                side = offered.index(option) if option in offered else None
                reward = None if side is None else rewards[side]
                words = {
                    "shown": side is not None,
                    "chosen": side is not None and chosen[side],
                    "seen": reward is not None,
                    "reward": reward or 0,
                    "received": received,
                    "any_seen": any(x is not None for x in rewards),
                    "rt": np.nan_to_num(row["rt"]),
                }
                names = FUNCTIONS | row | words | old
                state[option] = {name: eval(x, {}, names) for name, x in rule.update.items()}
    return {name: table.to_numpy() for name, table in found.items()}
