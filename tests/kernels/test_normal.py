"""The float32 normal distribution against SciPy."""

import numba
import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from foretaste.kernels import modes, normal


@numba.njit
def applied(x, p):
    out = np.empty((4, len(x)), np.float32)
    for at in range(len(x)):
        out[0, at], out[1, at] = normal.cdf(x[at]), normal.exp(x[at])
        out[2, at], out[3, at] = normal.quantile(p[at]), normal.log(p[at])
    return out


def test_functions_are_accurate_far_into_the_tail():
    x = np.linspace(-11.9, 6, 2001, dtype="f4")
    p = np.geomspace(1e-30, 0.999, len(x), dtype="f4")
    cdf, exp, quantile, log = applied(x, p)
    assert_allclose(cdf, stats.norm.cdf(x.astype(float)), rtol=2e-5)
    assert_allclose(exp, np.exp(x.astype(float)), rtol=2e-6)
    assert_allclose(quantile, stats.norm.ppf(p.astype(float)), atol=3e-5)
    assert_allclose(log, np.log(p.astype(float)), rtol=1e-6, atol=1e-7)


def test_random_normals_are_normal_and_independent_of_the_spans():
    whole, parts = np.empty((2, 200_000), np.float32)
    normal.fill_normal(0, len(whole), 7, whole)
    for first, last in (1234, len(whole)), (0, 1234):
        normal.fill_normal(first, last, 7, parts)
    assert (whole == parts).all() and stats.kstest(whole, "norm").pvalue > 0.01
    assert abs(np.corrcoef(whole[1:], whole[:-1])[0, 1]) < 0.01


def test_sites_are_the_moments_of_a_truncated_normal():
    lows = np.linspace(-14, 14, 113).repeat(5)
    highs = lows + np.tile([0.02, 0.1, 1, 4, 1e4], 113)
    ones = np.ones(len(lows), "f4")
    slopes, curvatures = modes.sites(
        modes.Censored(lows.astype("f4"), highs.astype("f4"), ones, ones), 0 * ones
    )
    mean, variance = stats.truncnorm.stats(lows, highs)
    assert_allclose(slopes, mean, atol=0.03)
    assert_allclose(slopes[abs(lows) < 4], mean[abs(lows) < 4], atol=3e-4)
    assert_allclose(curvatures, 1 - variance, atol=0.02)
