"""A paragraph for a paper's methods, in which every statement is read from the fit."""

from collections.abc import Iterator, Sequence

from ..errors import counted
from ..inference.diagnosis import Verdict
from ..models.base import BaseModel
from ..models.learning_model import LearningModel
from ..parameters import PARAMETERS
from ..results.fit import Fit
from ..specification.describe import boundary_labels, formula_table

_SAMPLERS = {"nutpie": "nutpie", "numpyro": "NumPyro", "pymc": "PyMC"}


def methods(fit: Fit, verdict: Verdict) -> str:
    model = fit.model
    return " ".join([*_data(fit), *_parameters(model), *_task(model), *_sampling(fit, verdict)])


def _joined(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def model_name(model: BaseModel) -> str:
    if isinstance(model, LearningModel):
        return "a diffusion model whose drift is learnt from rewards"
    varying = {name for name in ("sv", "sn", "sz", "st") if model.fixed.get(name) != 0}
    if "sn" in varying:
        return "the Normal-Inverse-Gamma diffusion model"
    return "Ratcliff's diffusion model" if varying else "the Wiener diffusion model"


def learning_lines(model: BaseModel) -> list[str]:
    return model.learning_lines() if isinstance(model, LearningModel) else []


def _data(fit: Fit) -> Iterator[str]:
    model, version = fit.model, fit.run["versions"]["nigdm-pymc"]
    trials = counted(len(model.trials), "trial")
    if model.subject:
        trials += f" from {counted(model.trials[model.subject].nunique(), 'participant')}"
    yield f"We fitted {model_name(model)} to {trials}, with nigdm-pymc {version}."
    if learning := learning_lines(model):
        yield f"In this model {', and '.join(learning)}."
    if "sn" in model.names:
        scale = "noise" if model.fixed.get("sn") == 0 else "mean precision of the noise"
        yield f"The {scale} was fixed at 1, and the boundaries lay at 0 and a."
    lower, upper = boundary_labels(model)
    if "labels" in model.trials.attrs:
        yield f"The upper boundary stood for '{upper}' and the lower for '{lower}'."
    if model.task.stimulus:
        yield (
            "The drift pointed to the correct boundary, which was the upper one when "
            "{} was '{}'.".format(*model.task.stimulus)
        )


def _parameters(model: BaseModel) -> Iterator[str]:
    regressed, single = [], []
    for name, formula, link in formula_table(model).itertuples(index=False):
        if name not in model.fixed:
            called = f"{name} ({PARAMETERS[name].meaning})"
            if link:
                regressed.append(f"{called} as {formula}, with {_link(link)}")
            else:
                single.append(called)
    if regressed:
        yield f"In lme4's notation, we modelled {'; '.join(regressed)}."
    if model.coefficients.blocks:
        yield "Group effects were normal on the scale of the link."
    if single:
        yield f"One value{' each' * (len(single) > 1)} was estimated for {_joined(single)}."
    if fixed := [f"{name} = {model.fixed[name]:g}" for name in model.names if name in model.fixed]:
        yield f"We fixed {_joined(fixed)}."
    if model.fixed.get("lapse") != 0:
        yield (
            "With probability lapse a trial was a guess: either response, at a time uniform "
            f"between 0 and {model.lapse_max:g} s."
        )
    if model.trial_effects == "sampled":
        yield "Each trial's drift and noise were sampled."
    yield "The priors are listed in the accompanying table."


def _link(link: str) -> str:
    kind, *rest = link.split(" ", 1)
    return " ".join([f"the {kind} link", *rest])


def _task(model: BaseModel) -> Iterator[str]:
    task, untimed = model.task, int((model.trials["response"] == 0).sum())
    each = isinstance(task.deadline, str)
    deadline = f"each trial's deadline ({task.deadline})" if each else f"{task.deadline or 0:g} s"
    if task.no_go:
        yield (
            f"The {'upper' if task.no_go == 1 else 'lower'} boundary was the no-go response, and "
            f"{counted(untimed, 'trial')} with no go response"
            f"{f' by {deadline}' * (task.deadline is not None)} entered the likelihood by the "
            "probability of that event."
        )
    elif task.deadline is not None:
        yield f"Responses were censored at {deadline}, which affected {counted(untimed, 'trial')}."
    if task.rt_range:
        low, high = task.rt_range
        window = f"from {low:g} s" + (f" to {high:g} s" if high < float("inf") else " upwards")
        yield f"Only times {window} were kept, and the likelihood was renormalised to that range."


def _sampling(fit: Fit, verdict: Verdict) -> Iterator[str]:
    run, sizes = fit.run, fit.idata["posterior"].sizes
    yield (
        f"We sampled the posterior by the No-U-Turn Sampler of {_SAMPLERS[run['sampler']]}, and "
        f"kept {counted(sizes['chain'], 'chain')} of {counted(sizes['draw'], 'draw')} after "
        f"{run['tune']:,} tuning steps."
    )
    if (runs := run.get("thinning", 1)) > 1:
        yield f"Each chain joined {runs} independent runs, thinned by {runs}."
    r_hat = f"the largest R-hat was {verdict.r_hat:.3f}, " * (sizes["chain"] > 1)
    yield (
        f"Over all coefficients, {r_hat}the least effective sample size was {verdict.ess:,.0f}, "
        f"and {counted(verdict.divergences, 'transition')} diverged."
    )
    if not verdict.ok:
        yield "The fit did not meet the criteria of convergence."
    yield "Estimates are posterior means with 95% equal-tailed intervals."
