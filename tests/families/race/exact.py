"""Accumulators in 120-digit arithmetic, by the formulas as they are published."""

import mpmath as mp


def ballistic(time, v, a, sv, start):
    """The density and the survival. A start of 0 is taken as 1e-30."""
    start = start or mp.mpf("1e-30")
    x1, x2, kept = (a / time - v) / sv, ((a + start) / time - v) / sv, mp.ncdf(v / sv)
    between = mp.ncdf(-x1) - mp.ncdf(-x2) if x1 > 0 else mp.ncdf(x2) - mp.ncdf(x1)
    density = (v * between + sv * (mp.npdf(x1) - mp.npdf(x2))) / (start * kept)
    sign = 1 if v > 0 else -1  # G(x) − x is G(−x)
    low, high = (sign * x * mp.ncdf(sign * x) + mp.npdf(x) for x in (x1, x2))
    return density, (time * sv * (high - low) / start - sign * mp.ncdf(-sign * v / sv)) / kept


def _at_precision(time, v, a, sv, precision):
    q = 1 + sv**2 * time
    rho = mp.sqrt(precision / (time * q))
    image = mp.exp(2 * a * precision * (v + a * sv**2))
    image *= mp.ncdf(-rho * (v * time + a + 2 * a * sv**2 * time))
    return a * rho / time * mp.npdf(rho * (v * time - a)), mp.ncdf(rho * (a - v * time)) - image


def diffusing(time, v, a, sv, sn):
    if sn == 0:
        return _at_precision(time, v, a, sv, 1)
    alpha, exponent = sn**-2, (a - v * time) ** 2 / (2 * time * (1 + sv**2 * time))
    ends = {
        sn * k + x
        for k in (-30, -16, -8, -4, -2, 0, 2, 4, 8)
        for x in (0, -mp.log1p(exponent / alpha))
    }

    def part(k):
        def integrand(y):
            weight = alpha * (mp.log(alpha) + y - mp.exp(y)) - mp.loggamma(alpha)
            return mp.exp(weight) * _at_precision(time, v, a, sv, mp.exp(y))[k]

        with mp.workdps(25):
            scale = max(map(integrand, ends))
            rule = {"method": "gauss-legendre", "maxdegree": 3}
            return scale * mp.quad(lambda y: integrand(y) / scale, sorted(ends), **rule)

    return part(0), part(1)


def log_density(kind, time, winner, loser):
    """Of the first of two accumulators, each given as (v, a, sv, and sn or start)."""
    own = {"diffusion": diffusing, "ballistic": ballistic}[kind]
    with mp.workdps(120):
        parts = (own(mp.mpf(time), *map(mp.mpf, x)) for x in (winner, loser))
        return sum(mp.log(part[k]) for k, part in enumerate(parts))
