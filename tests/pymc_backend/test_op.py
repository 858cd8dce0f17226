"""The kernel as an Op, on each back end."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from families.diffusion.routes import INTERPRETED

from nigdm_pymc import NIGDM
from nigdm_pymc.families.diffusion.process import NIGDM as NIGDM_PROCESS
from nigdm_pymc.likelihood.graph import log_probability
from nigdm_pymc.likelihood.pointwise import evaluate
from nigdm_pymc.pymc_backend.op import TrialLogp

# The times include one before t, and one late enough for the quadrature.
TRIALS = {"rt": np.array([0.8, 0.5, 0.2, 6.0]), "response": np.array([1, -1, 1, -1])}
VALUES = np.column_stack(list(TRIALS.values()))
FIXED = {"z": 0.4, "lapse": 0.05, "lapse_max": 3}
FIXED_NOISE = {"v": np.array([1, -0.5, 2, 0.3]), "a": 1.5, "t": 0.3, "sv": 0.8}
POINT = FIXED_NOISE | {"sn": 0.4}
COMPILED = pytest.mark.parametrize("mode", ["NUMBA", "CVM"])
pytestmark = pytest.mark.filterwarnings("ignore:PyTensor could not link to a BLAS")


def graph(point, **fixed):
    free = {name: pt.tensor(name, shape=np.shape(value)) for name, value in point.items()}
    return list(free.values()), pm.logp(NIGDM.dist(**FIXED | fixed | free), VALUES)


def assert_as_the_kernel(found, point, tolerance=1e-9, **fixed):
    value, *partials = evaluate(
        NIGDM_PROCESS, TRIALS | FIXED | fixed | point, partials=tuple(point)
    )
    partials = [x if np.ndim(y) else x.sum() for x, y in zip(partials, point.values(), strict=True)]
    for result, expected in zip(found, [value, *partials], strict=True):
        assert result.dtype == np.float64
        np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance)


def kernel_nodes(function):
    return [node.op for node in function.maker.fgraph.apply_nodes if isinstance(node.op, TrialLogp)]


@COMPILED
def test_one_pass_of_the_kernel_gives_the_value_and_the_gradient(mode):
    free, logp = graph(POINT)
    function = pytensor.function(free, [logp, *pt.grad(logp.sum(), free)], mode=mode)
    assert_as_the_kernel(function(*POINT.values()), POINT)
    assert [set(op.wanted) for op in kernel_nodes(function)] == [set(POINT)]


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.filterwarnings("ignore:Skipping Check")
def test_jax_runs_the_graph_and_its_gradient():
    pytest.importorskip("jax")
    free, logp = graph(POINT)
    function = pytensor.function(free, [logp, *pt.grad(logp.sum(), free)], mode="JAX")
    assert_as_the_kernel(function(*POINT.values()), POINT, 1e-8)
    assert kernel_nodes(function) == []


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("spreads", [{"sn": 0.4}, {"sz": 0.2, "st": 0.1}], ids="+".join)
def test_jax_can_differentiate_the_graph_itself(spreads):
    """That is how NumPyro gets its gradient."""
    jax = pytest.importorskip("jax")
    from pymc.sampling.jax import get_jaxified_graph

    inside = FIXED_NOISE | spreads
    free, logp = graph(inside)
    function = get_jaxified_graph(free, [logp])

    def total(values):
        (each,) = function(*values)
        return each.sum(), each

    differentiate = jax.jit(jax.grad(total, has_aux=True))
    for point in (inside, inside | {"v": np.zeros(4), "sv": 0.0} | dict.fromkeys(spreads, 0.0)):
        gradient, value = differentiate(list(point.values()))
        assert_as_the_kernel([value, *gradient], point, 1e-4 if "st" in spreads else 1e-8)


@pytest.mark.usefixtures("uncompiled")
def test_jax_has_a_gradient_with_omissions():
    jax = pytest.importorskip("jax")
    from pymc.sampling.jax import get_jaxified_graph

    point, free = np.array([1, 1.5, 0.3, 0.8]), pt.vector(shape=(4,))
    trials = NIGDM.dist(**dict(zip(FIXED_NOISE, free, strict=True)), deadline=0.9)
    total = pm.logp(trials, np.array([[0.8, 1], [0.9, 0]])).sum()
    function = get_jaxified_graph([free], [total])
    found = jax.jit(jax.value_and_grad(lambda x: function(x)[0]))(point)
    by_kernel = pytensor.function([free], [total, pt.grad(total, free)], mode=INTERPRETED)(point)
    np.testing.assert_allclose(np.hstack(found), np.hstack(by_kernel), atol=1e-5)


@pytest.mark.slow
@COMPILED
def test_the_graph_and_its_gradient_compile(mode):
    point = POINT | {"z": 0.4, "lapse": 0.05}
    free = {name: pt.tensor(name, shape=np.shape(value)) for name, value in point.items()}
    logp = log_probability(NIGDM_PROCESS, TRIALS | FIXED | free | {"sz": 0.0, "st": 0.0})
    inputs = list(free.values())
    with pytensor.config.change_flags(gcc__cxxflags="-O0"):  # optimising takes a minute
        function = pytensor.function(inputs, [logp, *pt.grad(logp.sum(), inputs)], mode=mode)
    assert_as_the_kernel(function(*point.values()), point, 1e-8)


def test_second_derivatives_are_the_slopes_of_the_gradient():
    point, direction = POINT | {"v": 1.0}, np.array([0.3, -0.5, 0.2, 1.0, 0.7])
    free, logp = graph(point)
    gradient = pt.stack(pt.grad(logp.sum(), free))
    product = pt.stack(pt.grad(gradient @ direction, free))
    function = pytensor.function(free, [gradient, product], mode=INTERPRETED)
    centre = np.array(list(point.values()))
    above, below = (function(*centre + h * direction)[0] for h in (1e-5, -1e-5))
    np.testing.assert_allclose(function(*centre)[1], (above - below) / 2e-5, rtol=1e-5)
