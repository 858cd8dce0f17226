"""Reading a user's own `pm.Model`: the trials that it observes, and their parameters in a draw."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import compile, extract_obs_data
from pytensor.compile import SharedVariable
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors

from ..support.arrays import Floats, Values
from ..support.errors import InputError, listing
from .random_variable import TrialsRV


def _observed_trials(model: Any) -> list[Any]:
    found = [rv for rv in model.observed_RVs if isinstance(rv.owner.op, TrialsRV)]
    if not found:
        others = listing(rv.name for rv in model.observed_RVs) or "nothing"
        raise InputError(
            "from_pymc needs a model that observes one of this package's distributions, such as "
            f"nigdm.NIGDM, directly, with observed=, and this one observes {others}. A "
            "mixture or a pm.Potential does not say how to simulate a trial."
        )
    if len({(rv.owner.op.process, rv.owner.op.censoring) for rv in found}) > 1:
        raise InputError(
            f"{listing(rv.name for rv in found)} have different distributions, so their trials "
            "cannot be checked together. Observe all the trials with one."
        )
    return found


class ObservedTrials:
    """A model's trials, in the order in which it observes them.

    Its `pm.Data` are taken as they are now, so a later `set_data` changes nothing here.
    """

    def __init__(self, model: Any) -> None:
        rvs = _observed_trials(model)
        self.op = rvs[0].owner.op
        self.names = [rv.name for rv in rvs]
        if self.op.process.responses.ratings:
            raise InputError(
                "from_pymc cannot take a model of ratings, since it does not know their column. "
                "Make your changes to the ConfidenceModel's pymc_model, and call its fit()."
            )
        pairs = [extract_obs_data(model.rvs_to_values[rv]) for rv in rvs]
        self.pairs: Floats = np.concatenate([np.reshape(x, (-1, 2)) for x in pairs], dtype=float)
        self._shapes = [x.shape[:-1] for x in pairs]
        outputs = [x for rv in rvs for x in self.op.dist_params(rv.owner)]
        nodes = [*ancestors(outputs, blockers=model.basic_RVs)]
        needed = [rv for rv in model.free_RVs if rv in nodes]
        inputs = {rv: rv.type() for rv in needed}
        data = {
            rv: pt.as_tensor(extract_obs_data(model.rvs_to_values[rv])).astype(rv.dtype)
            for rv in model.observed_RVs
            if rv in nodes
        }
        data |= {x: pt.as_tensor(x.get_value()) for x in nodes if isinstance(x, SharedVariable)}
        outputs = graph_replace(outputs, inputs | data, strict=False)
        self.needed = {rv.name: rv.dtype for rv in needed}
        self._function = pytensor.function([*inputs.values()], outputs)

    def values(self, draw: Mapping[Any, Any]) -> Values:
        """The distribution's parameters, each as one number or as one for each trial."""
        given = (np.asarray(draw[name], dtype) for name, dtype in self.needed.items())
        with np.errstate(all="ignore"):  # a value that is not a number is refused later
            results = self._function(*given)
        count = len(self.op.parameters)
        values = {}
        for k, name in enumerate(self.op.parameters):
            parts = results[k::count]
            if len(parts) == 1 and parts[0].size == 1:
                values[name] = np.array(parts[0].item())
            else:
                whole = map(np.broadcast_to, parts, self._shapes)
                values[name] = np.concatenate([x.ravel() for x in whole])
        return values


def log_posteriors(model: Any, draws: Sequence[Mapping[Any, Any]]) -> Floats:
    """As a sampler records them: in the transformed coordinates, with their Jacobians."""
    rvs = model.free_RVs
    transforms = model.rvs_to_transforms
    inputs = {rv: rv.type() for rv in rvs}
    moved = [transforms[rv].forward(rv, *rv.owner.inputs) if transforms[rv] else rv for rv in rvs]
    moved = [inputs[x] if x in inputs else graph_replace(x, inputs, strict=False) for x in moved]
    values = {model.rvs_to_values[rv]: x for rv, x in zip(rvs, moved, strict=True)}
    logp = graph_replace(model.logp(), values, strict=False)
    # Compiling would take far longer than these few evaluations.
    function = compile([*inputs.values()], logp, mode="FAST_COMPILE", on_unused_input="ignore")
    with np.errstate(all="ignore"):
        return np.array(
            [function(*(np.asarray(x[rv.name], rv.dtype) for rv in rvs)) for x in draws]
        )


def prior_draws(model: Any, names: list[str], count: int) -> Floats:
    """A row for each draw, with the variables' elements end to end."""
    try:
        drawn = pm.draw([model[name] for name in names], count, random_seed=0)
    except NotImplementedError:
        raise InputError(
            "The model has a prior that cannot be drawn from, such as pm.Flat. Give it a proper "
            "one."
        ) from None
    return np.hstack([x.reshape(count, -1) for x in drawn], dtype=float)


def statements(model: Any, observed: ObservedTrials) -> list[str]:
    """The model as PyMC prints it, but with names for our distribution's arguments."""
    lines = []
    for line in map(str.strip, model.str_repr().splitlines()):
        name = line.partition(" ~ ")[0]
        if name in observed.names:
            line = f"{name} ~ {observed.op.process.name}({', '.join(_arguments(model, name))})"
        lines.append(line)
    return lines


def _arguments(model: Any, name: str) -> list[str]:
    """Those that are not at their defaults."""
    node = model[name].owner
    words = []
    named = {*model.named_vars.values()}
    for parameter, x in zip(node.op.parameters, node.op.dist_params(node), strict=True):
        if sources := [y.name for y in ancestors([x], blockers=named) if y in named]:
            uncast = x.owner.inputs[0] if x.owner and not x.name else x
            is_plain = sources == [uncast.name]
            source = sources[0] if is_plain else f"f({listing(sorted(sources))})"
            words.append(f"{parameter}={source}")
            continue
        values = np.unique(x.eval(mode="FAST_COMPILE"))
        if len(values) > 1:
            words.append(f"{parameter}=<constant>")
        elif values[0] != node.op.process.neutral.get(parameter):
            words.append(f"{parameter}={values[0]:g}")
    return words
