"""Fixtures that let a test hold both the kernel and the graph to account."""

import pytest
from families.diffusion.routes import by_graph, by_kernel


@pytest.fixture
def graph():
    return by_graph


@pytest.fixture
def kernel():
    return by_kernel


@pytest.fixture(params=["kernel", "graph"])
def either(request):
    return request.getfixturevalue(request.param)
