"""The polynomials that stand in for the C library."""

import mpmath
import numba
import numpy as np
import pytest

from nigdm_pymc.compiled import elementary
from nigdm_pymc.families.diffusion import rules


@numba.njit
def _all_of(x):
    logarithm, _, n = elementary.log1p_parts(x)
    trigonometric = elementary.sin_cos_pi(x / (1 + x))
    simple = (elementary.exp(-x), elementary.log(x), elementary.asinh(x))
    return (*simple, logarithm, n, *trigonometric)


def test_each_function_against_high_precision():
    with mpmath.workdps(60):
        for number in np.geomspace(1e-15, 600, 300):
            x, w = mpmath.mpf(number), mpmath.mpf(number / (1 + number))
            exact = [mpmath.exp(-x), mpmath.log(x), mpmath.asinh(x), mpmath.log1p(x)]
            exact += [mpmath.log1p(x) - x / (1 + x), mpmath.sinpi(w)]
            *found, cosine = _all_of(number)
            np.testing.assert_allclose(found, np.array(exact, dtype=float), rtol=2e-13)
            assert cosine == pytest.approx(float(mpmath.cospi(w)), abs=1e-14)


def test_the_polynomial_for_the_ratio_of_gamma_functions():
    def exact(e):
        return mpmath.loggamma(1 / e + 0.5) - mpmath.loggamma(1 / e) + mpmath.log(e) / 2

    with mpmath.workdps(60):
        for e in np.geomspace(1e-12, 1, 30):
            value, slope = (
                np.polynomial.polynomial.polyval(2 * e - 1, coefficients)
                for coefficients in (rules.GAMMA_RATIO, rules.GAMMA_RATIO_SLOPE)
            )
            assert value == pytest.approx(float(exact(mpmath.mpf(e))), abs=1e-10)
            assert slope == pytest.approx(float(mpmath.diff(exact, e)), abs=1e-7)
