"""exp, log and sin as branch-free polynomials, accurate to about 1e-14.

A call into the C library stops a loop from being vectorised; these do not. Each reduces its
argument to a short interval and sums the Taylor series there.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import inline
from .vectors import even_and_odd

LN2 = math.log(2.0)
MANTISSA_BITS = 52
EXPONENT_BIAS = 1023
# Adding this pushes a number's fraction out of the mantissa, leaving the nearest integer there.
ROUNDER = 1.5 * 2.0**MANTISSA_BITS
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# exp is 0 below minus this, and constant above it, just short of the range of a double.
EXP_LIMIT = 700.0

EXP_SERIES = tuple(1 / math.factorial(n) for n in range(12))  # |x| ≤ ½·log 2
_ATANH = tuple(2 / n for n in range(3, 19, 2))  # (2·atanh(s) − 2s)/s³, |s| ≤ 0.172
_SIN = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(10))  # |x| ≤ π/2
_COS = tuple((-1) ** n / math.factorial(2 * n) for n in range(10))


def _reinterpret(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda _context, _value: (target(source), generate))


_to_bits = _reinterpret(types.float64, types.int64)
_from_bits = _reinterpret(types.int64, types.float64)


@intrinsic
def polynomial(_context: Any, coefficients: Any, x: Any) -> Any:
    """Σ coefficients[n]·xⁿ for a tuple of coefficients, written out with no loop."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return even_and_odd(builder, cgutils.unpack_tuple(builder, arguments[0]), arguments[1])

    return types.float64(coefficients, x), generate


@inline
def larger(x: float, y: float) -> float:
    """max, which numba's own version keeps from being vectorised."""
    return x if x > y else y


@inline
def smaller(x: float, y: float) -> float:
    return x if x < y else y


@inline
def exp(x: float) -> float:
    """exp(x) = 2ᵏ·exp(x − k·log 2), with k the integer nearest x/log 2."""
    bounded = smaller(x, EXP_LIMIT)
    rounded = bounded * (1 / LN2) + ROUNDER
    k = rounded - ROUNDER
    power = _from_bits((_to_bits(rounded) + EXPONENT_BIAS) << MANTISSA_BITS)
    value = power * polynomial(EXP_SERIES, bounded - k * LN2)
    return value if x > -EXP_LIMIT else 0.0


@inline
def _split(x: float) -> tuple[float, float]:
    """k and m such that x = 2ᵏ·m and √½ ≤ m < √2."""
    bits = _to_bits(x)
    k = (bits - _SQRT_HALF_BITS) >> MANTISSA_BITS
    return float(np.int32(k)), _from_bits(bits - (k << MANTISSA_BITS))


@inline
def octave(x: float, bits: int) -> tuple[int, float, float]:
    """With each octave cut into 2^bits equal parts: x's part, counted from x = 1, its position u
    there, from −1 to 1, and du/d(log x).
    """
    whole = _to_bits(x)
    rest = MANTISSA_BITS - bits
    one = EXPONENT_BIAS << MANTISSA_BITS
    u = 2.0 * _from_bits(one | (whole & (1 << rest) - 1) << bits) - 3.0
    mantissa = _from_bits(one | whole & (1 << MANTISSA_BITS) - 1)
    return (whole - one) >> rest, u, mantissa * (2 << bits)


@inline
def log(x: float) -> float:
    """log(2ᵏ·m) = k·log 2 + 2·atanh((m − 1)/(m + 1)), for finite x > 0."""
    k, m = _split(x)
    s = (m - 1.0) / (m + 1.0)
    return k * LN2 + s * (2.0 + s * s * polynomial(_ATANH, s * s))


@inline
def log1p_parts(delta: float) -> tuple[float, float, float]:
    """log(1 + δ), 1/(1 + δ) and n(δ) = log(1 + δ) − δ/(1 + δ), for δ ≥ 0.

    n is of order δ², and keeps its relative accuracy as δ → 0.
    """
    whole = 1.0 + delta
    k, m = _split(whole)
    fraction = delta if k == 0.0 else m - 1.0
    shared = 1.0 / ((2.0 + fraction) * whole)  # one division serves both quotients
    s = fraction * whole * shared
    reciprocal = (2.0 + fraction) * shared
    cubic = s * s * s * polynomial(_ATANH, s * s)
    logarithm = k * LN2 + 2.0 * s + cubic
    ratio = delta * reciprocal
    return logarithm, reciprocal, s * ratio + cubic if k == 0.0 else logarithm - ratio


@inline
def log1p(delta: float) -> float:
    """log(1 + δ), for δ ≥ 0."""
    return log1p_parts(delta)[0]


@inline
def asinh(y: float) -> float:
    """The inverse of sinh, for y ≥ 0."""
    return log1p(y + y * y / (1.0 + math.sqrt(1.0 + y * y)))


@inline
def sin_cos_pi(w: float) -> tuple[float, float]:
    """sin(πw) and cos(πw), for 0 ≤ w ≤ 1."""
    angle = math.pi * (w if w < 0.5 else 1.0 - w)
    cosine = polynomial(_COS, angle * angle)
    return angle * polynomial(_SIN, angle * angle), cosine if w < 0.5 else -cosine
