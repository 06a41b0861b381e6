"""The normal distribution in float32, and random numbers, in forms that LLVM vectorises.

The polynomials are least-squares Chebyshev fits, each good to the stated error.
"""

from typing import Any

import numpy as np

from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned

# fmt: off
# 2^x on [−½, ½], and ln(1 + x) / x on [√½ − 1, √2 − 1]: relative errors of 3e-7.
_EXP2 = tuple(map(f32, [0, 0, 0.00132669751, 0.00967546458,
                        0.0555074265, 0.240221217, 0.693146949, 1.00000007]))
_LOG1P = tuple(map(f32, [-0.0986890481, 0.161143576, -0.172816943, 0.199149834,
                         -0.249687756, 0.333345496, -0.500003764, 0.999999971]))
# Φ(−x) exp(x² / 2) / t, in t = 1 / (1 + x / 4), for x up to 13: a relative error of 6e-7.
_TAIL = tuple(map(f32, [-0.0291792371, 0.043643844, 0.0797321799, 0.00663829128,
                        0.1152784, 0.0828194512, 0.101441391, 0.0996254599]))
# s + Φ⁻¹(p), in 2 / (1 + s), where s = √(−2 ln p) and p ≤ ½: an error of 1.4e-5.
_QUANTILE = tuple(map(f32, [1.25303523, -5.41012515, 10.0066633, -10.400345,
                            6.87039623, -3.11289318, 2.03822718, 0.0257550148]))
# fmt: on
FARTHEST = 12.0  # deviations; a little further, chances leave the range of float32


@helper
def lesser(a: Any, b: Any) -> Any:
    """`min`, without the check for NaN that would keep a loop from being vectorised."""
    return a if a < b else b


@helper
def greater(a: Any, b: Any) -> Any:
    return a if a > b else b


@helper
def between(x: Any, low: Any, high: Any) -> Any:
    return lesser(greater(x, f32(low)), f32(high))


@helper
def _polynomial(coefficients: tuple, x: Any) -> Any:
    """Of degree 7, written out, since a loop here keeps the caller's from being vectorised."""
    a, b, c, d, e, f, g, h = coefficients
    square = x * x
    high, low = (a * x + b) * square + (c * x + d), (e * x + f) * square + (g * x + h)
    return high * (square * square) + low


@helper
def exp(x: Any) -> Any:
    """For |x| below 87."""
    power = x * f32(1.44269504)
    whole = np.floor(power + f32(0.5))
    scale = np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(f32)
    return _polynomial(_EXP2, power - whole) * scale


@helper
def log(x: Any) -> Any:
    """For positive x that is not subnormal."""
    bits = f32(x).view(np.int32)
    power = np.int32(np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23))
    rest = np.int32(bits - np.int32(power << np.int32(23))).view(f32) - f32(1)
    return f32(power) * f32(0.693147181) + rest * _polynomial(_LOG1P, rest)


@helper
def density(x: Any) -> Any:
    return f32(0.39894228) * exp(f32(-0.5) * lesser(x * x, f32(FARTHEST**2)))


@helper
def cdf(x: Any) -> Any:
    """Φ(x), with a small relative error in the lower tail too."""
    t = f32(4) / (f32(4) + lesser(abs(x), f32(FARTHEST)))
    tail = f32(2.50662827) * density(x) * t * _polynomial(_TAIL, t)
    return tail if x < 0 else f32(1) - tail


@helper
def quantile(p: Any) -> Any:
    """Φ⁻¹(p)"""
    s = np.sqrt(f32(-2) * log(greater(lesser(p, f32(1) - p), f32(1e-37))))
    x = s - _polynomial(_QUANTILE, f32(2) / (f32(1) + s))
    return -x if p < f32(0.5) else x


@helper
def uniform(key: Any, counter: Any) -> Any:
    """Number `counter` of stream `key`, strictly between 0 and 1, whichever thread asks.

    The generator is SplitMix64 (Steele, Lea and Flood 2014).
    """
    x = unsigned(key) + unsigned(counter) * unsigned(0x9E3779B97F4A7C15)
    x = (x ^ (x >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    return (f32(np.int32(x >> unsigned(41))) + f32(0.5)) * f32(2.0**-23)


@kernel
def fill_normal(first: int, last: int, key: int, out: Array) -> None:
    """Standard normals in a span of a flat array."""
    for at in range(unsigned(first), unsigned(last)):
        out[at] = quantile(uniform(key, at))
