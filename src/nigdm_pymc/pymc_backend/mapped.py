"""A PyMC variable that is a map of independent ones, while samplers see those on the real line."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from ..formulas import priors
from ..formulas.coefficients import Scalar, Variable
from ..formulas.links import log_slope, to_link, to_own
from ..support.arrays import Tensor

type Function = Callable[..., Tensor]


@dataclass(frozen=True)
class Map:
    """Each function also takes the variable's parameters. `log_slope` is that of `to_value`."""

    to_value: Function
    to_base: Function
    log_slope: Function


_SAME = Map(lambda base: base, lambda value: value, lambda base: pt.zeros(()))


def _distribution(densities: Sequence[priors.Density], shape: tuple[int, ...]) -> Tensor:
    """Of densities with one shape, of which all or none are cut at each end."""
    density = densities[0]
    table = np.array([(*each.arguments, each.lower, each.upper) for each in densities], float)
    first, second, third, lower, upper = table.T.reshape(5, *shape)
    if density.shape == priors.FLAT:
        return pm.Uniform.dist(lower, upper)
    if density.shape == priors.SIGNED_BETA:
        return 2 * pm.Beta.dist(first, second) - 1
    if (
        density.shape == priors.NORMAL
        and not (first.any() or lower.any())
        and density.upper == np.inf
    ):
        return pm.HalfNormal.dist(second)
    family, arguments = {
        priors.NORMAL: (pm.Normal, {"mu": first, "sigma": second}),
        priors.STUDENT: (pm.StudentT, {"nu": third, "mu": first, "sigma": second}),
        priors.GAMMA: (pm.Gamma, {"alpha": first, "beta": second}),
        priors.LOG_NORMAL: (pm.LogNormal, {"mu": first, "sigma": second}),
        priors.BETA: (pm.Beta, {"alpha": first, "beta": second}),
    }[density.shape]
    if (density.lower, density.upper) == density.support:
        return family.dist(**arguments)
    ends = {"lower": lower, "upper": upper}
    finite = {name: end for name, end in ends.items() if np.isfinite(end).all()}
    return pm.Truncated.dist(family.dist(**arguments), **finite)


class Base:
    """Scalars in their working form. Those whose priors are of one kind are handled together."""

    def __init__(self, scalars: Sequence[Scalar]) -> None:
        kinds = defaultdict(list)
        for k, scalar in enumerate(scalars):
            density = scalar.density
            kinds[scalar.link, density.shape, density.lower, density.upper].append(k)
        self.scalars = scalars
        self._kinds = [np.array(indices) for indices in kinds.values()]

    def plain(self, shape: tuple[int, ...]) -> Tensor | None:
        """One of PyMC's own distributions, if that is all that it takes."""
        first = self.scalars[0]
        several = len(self._kinds) > 1
        if several or first.link != "identity" or first.density.shape == priors.SIGNED_BETA:
            return None
        return _distribution([scalar.density for scalar in self.scalars], shape)

    def _each(self, function: Callable[[Scalar, Any], Tensor]) -> Tensor:
        parts = [function(self.scalars[indices[0]], indices) for indices in self._kinds]
        if len(parts) == 1:
            return parts[0]
        return pt.concatenate(parts)[np.argsort(np.concatenate(self._kinds))]

    def _prior(self, indices: Any) -> Tensor:
        return _distribution([self.scalars[k].density for k in indices], indices.shape)

    def draw(self) -> Tensor:
        return self._each(lambda scalar, indices: to_link(scalar.link, self._prior(indices), pt))

    def middle(self) -> Tensor:
        return pt.as_tensor(
            np.array(
                [to_link(scalar.link, scalar.density.quantile(0.5)) for scalar in self.scalars]
            )
        )

    def logp(self, x: Tensor) -> Tensor:
        def own(scalar: Scalar, indices: Any) -> Tensor:
            value = pm.logp(
                self._prior(indices), to_own(scalar.link, x[indices], pt), warn_rvs=False
            )
            return value + log_slope(scalar.link, x[indices], pt)

        return self._each(own).sum()

    def on_line(self, method: str, x: Tensor) -> Tensor:
        """A method of PyMC's transforms between each scalar's range and the real line."""

        def own(scalar: Scalar, indices: Any) -> Tensor:
            if not np.isfinite(scalar.bounds).any():
                return pt.zeros(len(indices)) if method == "log_jac_det" else x[indices]
            ends = (end if np.isfinite(end) else None for end in scalar.bounds)
            return getattr(pm.distributions.transforms.Interval(*ends), method)(x[indices])

        return self._each(own)


@dataclass(frozen=True)
class _Standard:
    """Standard normal numbers, with the methods of `Base`."""

    shape: tuple[int, ...]

    def draw(self) -> Tensor:
        return pm.Normal.dist(shape=self.shape)

    def middle(self) -> Tensor:
        return pt.zeros(self.shape)

    def logp(self, x: Tensor) -> Tensor:
        return pm.logp(pm.Normal.dist(), x, warn_rvs=False).sum()

    def on_line(self, method: str, x: Tensor) -> Tensor:
        return pt.zeros(()) if method == "log_jac_det" else x


class _Coordinates(Transform):
    """Each function takes the variable's parameters, which follow its size among the inputs."""

    def __init__(self, name: str, ndim: int, count: int, change: Map) -> None:
        self.name = name
        self.ndim_supp = ndim
        self._count = count
        self._change = change

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        return self._change.to_base(value, *inputs[1 : 1 + self._count])

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        return self._change.to_value(value, *inputs[1 : 1 + self._count])

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return self._change.log_slope(value, *inputs[1 : 1 + self._count])


def add_mapped(
    variable: Variable,
    scalars: Base | None,
    change: Map | None,
    parameters: Sequence[Tensor],
    centre: Tensor | None = None,
) -> Tensor:
    """Declare the map of some scalars or, with none, of standard normal effects.

    With `centre`, samplers see the value plus that, and not the base.
    """
    model = pm.modelcontext(None)
    shape = variable.indices.shape
    dims = tuple(variable.coords)
    if scalars and not change and (plain := scalars.plain(shape)) is not None:
        return model.register_rv(plain, variable.name, dims=dims)
    inner = (variable.indices.size,) if scalars else (shape[0], variable.indices.size // shape[0])
    base = scalars or _Standard(inner)
    mapping = change or _SAME
    count = len(parameters)

    def shaped(x: Tensor) -> Tensor:
        return pt.specify_shape(x.reshape(shape), shape)

    def to_value(x: Tensor, *given: Tensor) -> Tensor:
        return shaped(mapping.to_value(x, *given[:count]))

    def to_base(value: Tensor, *given: Tensor) -> Tensor:
        return mapping.to_base(value.reshape(inner), *given[:count])

    def logp(value: Tensor, *given: Tensor) -> Tensor:
        x = to_base(value, *given)
        return base.logp(x) - mapping.log_slope(x, *given[:count])

    def from_line(point: Tensor) -> Tensor:
        return base.on_line("backward", point.reshape(inner))

    def log_slope_from_line(point: Tensor, *given: Tensor) -> Tensor:
        own = base.on_line("log_jac_det", point.reshape(inner)).sum()
        return own + mapping.log_slope(from_line(point), *given)

    if centre is None:
        coordinates = Map(
            lambda point, *given: to_value(from_line(point), *given),
            lambda value, *given: shaped(base.on_line("forward", to_base(value, *given))),
            log_slope_from_line,
        )
    else:
        parameters = [*parameters, centre]
        coordinates = Map(
            lambda point, *given: point - shaped(given[-1]),
            lambda value, *given: value + shaped(given[-1]),
            lambda *_: pt.zeros(()),
        )
    axes = [",".join(f"n{k}_{j}" for j in range(x.ndim)) for k, x in enumerate(parameters)]
    own_axes = ",".join(map(str, shape))
    rv = pm.CustomDist.dist(
        *parameters,
        dist=lambda *given: to_value(base.draw(), *given),
        logp=logp,
        support_point=lambda _rv, _size, *given: to_value(base.middle(), *given),
        signature=f"{','.join(f'({text})' for text in axes)}->({own_axes})",
        class_name="Effects" if scalars is None else "Prior",
    )
    name = "standardised" if centre is None else "centred"
    transform = _Coordinates(name, len(shape), len(parameters), coordinates)
    return model.register_rv(rv, variable.name, dims=dims, default_transform=transform)
