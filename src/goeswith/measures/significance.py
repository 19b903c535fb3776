"""Whether a count could be chance: Fisher's exact test, Wilson's interval, and corrections for many tests."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from goeswith.core.errors import check_choice
from goeswith.core.jit import inline, kernel

CORRECTIONS = ("fdr", "holm", "bonferroni", "none")

_NEGLIGIBLE = 1e-17


def wilson(successes: ArrayLike, trials: ArrayLike, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
    """The low and high ends of the score interval for a proportion (Wilson 1927), and NaN where there are no trials.

    >>> [round(float(end), 4) for end in wilson(81, 263)]
    [0.2553, 0.3662]
    """
    z = NormalDist().inv_cdf((1 + level) / 2)
    hits, total = np.asarray(successes, np.float64), np.asarray(trials, np.float64)

    def low_end(hits: np.ndarray) -> np.ndarray:
        # The quadratic's small root, in the form that has no subtraction and is exactly 0 for no hits.
        return hits * hits / (total * (hits + z * z / 2 + z * np.sqrt(hits * (total - hits) / total + z * z / 4)))

    with np.errstate(divide="ignore", invalid="ignore"):
        return low_end(hits), 1 - low_end(total - hits)


def adjust(p_values: ArrayLike, correction: str = "fdr", tests: float | None = None) -> np.ndarray:
    """P-values corrected for the number of tests, to compare with the level as they are.

    ``fdr`` bounds the expected share of false findings (Benjamini and Hochberg 1995). ``holm`` (Holm 1979) and
    ``bonferroni`` bound the chance of any false finding. ``tests`` is the size of the whole family when only some of
    its p-values are given; the others count as 1, which errs on the safe side. NaN stays NaN, and is no test.

    >>> adjust([0.01, 0.04, 0.03], "holm").round(2)
    array([0.03, 0.06, 0.06])
    """
    check_choice("correction", correction, CORRECTIONS)
    adjusted = np.array(p_values, np.float64)
    given = np.count_nonzero(~np.isnan(adjusted))
    family = float(max(given, tests or 0))
    if correction == "bonferroni":
        adjusted *= family
    elif correction != "none":
        order = np.argsort(adjusted)[:given]
        ascending, smaller = adjusted[order], np.arange(given)
        if correction == "holm":
            adjusted[order] = np.maximum.accumulate(ascending * (family - smaller))
        else:
            adjusted[order] = fdr_steps(ascending, smaller + 1, family)
    return np.minimum(adjusted, 1)


def fdr_steps(ascending: np.ndarray, ranks: np.ndarray, tests: float) -> np.ndarray:
    """Benjamini and Hochberg's q-values for sorted p-values, given how many p-values are at most each one."""
    return np.minimum(np.minimum.accumulate((ascending * float(tests) / ranks)[::-1])[::-1], 1)


def fisher_log_p(count: ArrayLike, count_a: ArrayLike, count_b: ArrayLike, n: ArrayLike) -> np.ndarray:
    """The natural logarithm of the chance that independent sides share at least ``count`` of ``n`` baskets.

    This is the one-sided exact test (Fisher 1935). The logarithm still tells results apart when p is below 1e-308.
    For the other tail, test one side against the absence of the other: ``(count_a - count, count_a, n - count_b, n)``.
    """
    broadcast = np.broadcast_arrays(count, count_a, count_b, n)
    both, side_a, side_b, baskets = (column.astype(np.float64).ravel() for column in broadcast)
    log_p = np.empty(len(both))
    _upper_tails(both, np.minimum(side_a, side_b), np.maximum(side_a, side_b), baskets, log_p)
    return log_p.reshape(broadcast[0].shape)


def poisson_log_p(count: np.ndarray, expected: np.ndarray, lower: bool = False) -> np.ndarray:
    """The log of the chance that a Poisson variable reaches ``count``, or with ``lower`` that it does not pass it.

    A sum of overlaps within strata varies less than a Poisson variable of the same mean, so this errs on the safe side.
    """
    from scipy.special import gammainc, gammaincc

    with np.errstate(divide="ignore"):
        return np.log(gammaincc(count + 1, expected) if lower else gammainc(count, expected))


@kernel
def _upper_tails(count: np.ndarray, count_a: np.ndarray, count_b: np.ndarray, n: np.ndarray, log_p: np.ndarray) -> None:
    """Sum whichever tail leads away from the mean, since its terms shrink at once."""
    for row in range(len(count)):
        both, only_a, only_b = count[row], count_a[row] - count[row], count_b[row] - count[row]
        neither = n[row] - both - only_a - only_b
        if both == 0 or neither == 0:
            log_p[row] = 0.0
        elif both * neither >= only_a * only_b:
            log_p[row] = _log_tail(both, only_a, only_b, neither)
        else:
            log_p[row] = math.log1p(-math.exp(_log_tail(only_a + 1, both - 1, neither - 1, only_b + 1)))


@inline
def _log_tail(both: float, only_a: float, only_b: float, neither: float) -> float:
    """The log of the chance of this 2 by 2 table, or one with the same margins and more on the diagonal."""
    first = _log_ways(both, only_a) + _log_ways(only_b, neither) - _log_ways(both + only_b, only_a + neither)
    term = total = 1.0
    while term > total * _NEGLIGIBLE:
        both, neither = both + 1, neither + 1
        term *= only_a * only_b / (both * neither)
        only_a, only_b = only_a - 1, only_b - 1
        total += term
    return first + math.log(total)


@inline
def _log_ways(chosen: float, left: float) -> float:
    return math.lgamma(chosen + left + 1) - math.lgamma(chosen + 1) - math.lgamma(left + 1)
