"""A sum whose terms threads share."""

import threading
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nigdm_pymc.compiled.jit import Entry
from nigdm_pymc.compiled.objective import Objective, report, unpacker, view
from nigdm_pymc.compiled.threads import Sum
from nigdm_pymc.support.arrays import Floats


class Term(NamedTuple):
    weights: Floats


unpack = unpacker(Term)


@Entry
def weighted_logs(size, point_at, outputs_at, value_at, data):
    weights, point = unpack(data).weights, view(point_at, size)
    outputs = view(outputs_at, len(point) + 1)
    total = 0.0
    for k in range(len(point)):
        total += weights[k] * np.log(point[k])
        outputs[k] = weights[k] / point[k]
    outputs[len(point)] = weights[0]
    return report(total, value_at)


def sum_of(weights):
    return Sum([Objective(weighted_logs, Term(row), len(row), extras=1) for row in weights])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 16), st.integers(1, 20), st.integers(0, 1000))
def test_any_number_of_threads_gives_the_same_bits(terms, threads, seed):
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(terms, 5)) * 10.0 ** rng.integers(-6, 6, (terms, 1))
    whole, points = sum_of(weights), rng.uniform(0.1, 3, (4, 5))
    alone = [np.hstack(whole.with_extras(point)) for point in points]
    with whole.on_threads(threads):
        shared = [np.hstack(whole.with_extras(point)) for point in points]
    assert np.array_equal(alone, shared)
    total = weights.sum(axis=0)
    expected = [np.r_[total @ np.log(x), total / x, total[0]] for x in points]
    np.testing.assert_allclose(shared, expected, atol=1e-12 * np.abs(weights).max())


def test_a_term_that_fails_in_a_helper_fails_the_sum():
    whole = sum_of(np.array([[1.0], [np.inf]]))
    with whole.on_threads(2):
        assert whole(np.array([2.0]))[0] == -np.inf


def test_the_helpers_end_with_their_block_even_after_ctrl_c():
    whole, before = sum_of(np.ones((4, 1))), threading.active_count()
    during = []

    def interrupted():
        with whole.on_threads(4):
            during.append(threading.active_count())
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert (during, threading.active_count()) == ([before + 3], before)
    assert whole(np.array([np.e]))[0] == pytest.approx(4)
