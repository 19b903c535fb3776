"""How strongly two things go together: every measure, defined once for rules and pairs.

Each is a function of four counts: the ``n`` baskets, the ``count_a`` that hold one side (a rule's antecedent), the
``count_b`` that hold the other, and the ``count`` that hold both.
"""

import difflib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from goeswith.core.errors import InputError
from goeswith.core.threads import run_tasks, spans
from goeswith.measures.significance import fisher_log_p

Array = np.ndarray
Formula = Callable[[Array, Array, Array, Array], Array]

# A formula's temporaries stay in the processor's cache at this length.
_BLOCK = 1 << 14


def _support(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return count / n


def _confidence(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return count / count_a


def _expected(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return count_a * count_b / n


def _lift(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return count * n / (count_a * count_b)


def _excess(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    """``n`` times the count above chance. It is a whole number, so exact independence gives exactly 0."""
    return count * n - count_a * count_b


def _leverage(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return _excess(count, count_a, count_b, n) / (n * n)


def _conviction(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return count_a * (n - count_b) / (n * (count_a - count))


def _zhang(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return _excess(count, count_a, count_b, n) / np.maximum(count * (n - count_a), count_a * (count_b - count))


def _certainty(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return _excess(count, count_a, count_b, n) / (count_a * (n - count_b))


def _jaccard(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return count / (count_a + count_b - count)


def _dice(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return 2 * count / (count_a + count_b)


def _cosine(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return count / np.sqrt(count_a * count_b)


def _kulczynski(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return count * (count_a + count_b) / (2 * count_a * count_b)


def _imbalance(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return np.abs(count_a - count_b) / (count_a + count_b - count)


def _odds_ratio(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return count * (n - count_a - count_b + count) / ((count_a - count) * (count_b - count))


def _phi(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return _excess(count, count_a, count_b, n) / np.sqrt((count_a * (n - count_a)) * (count_b * (n - count_b)))


def _chi2(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return n * _phi(count, count_a, count_b, n) ** 2


def _pmi(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return np.log2(_lift(count, count_a, count_b, n))


def _ppmi(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return np.maximum(_pmi(count, count_a, count_b, n), 0)


def _npmi(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    """The ends take their limits: -1 for never together, and 1 for never apart, even if that is in every basket."""
    npmi = _pmi(count, count_a, count_b, n) / np.log2(n / count)
    seen = count_a * count_b > 0
    npmi[seen & (count == 0)] = -1
    npmi[seen & (2 * count == count_a + count_b)] = 1
    return npmi


def _g2(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    """Twice the sum over the four cells of ``observed * log(observed / expected)``, negative below chance."""
    excess, without_a, without_b = _excess(count, count_a, count_b, n), n - count_a, n - count_b

    def cell(observed: Array, relative_excess: Array) -> Array:
        relative_excess[observed == 0] = 0
        return observed * np.log1p(relative_excess)

    both = cell(count, excess / (count_a * count_b))
    neither = cell(without_a - count_b + count, excess / (without_a * without_b))
    only_a = cell(count_a - count, -excess / (count_a * without_b))
    only_b = cell(count_b - count, -excess / (without_a * count_b))
    # Summed in these pairs, the result is the same to the last bit when the sides swap.
    return np.copysign(2 * ((both + neither) + (only_a + only_b)), excess)


def _fisher_p(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return np.exp(fisher_log_p(count, count_a, count_b, n))


def _fisher_order(count: Array, count_a: Array, count_b: Array, n: Array) -> Array:
    return -fisher_log_p(count, count_a, count_b, n)


@dataclass(frozen=True)
class Measure:
    """One measure. Call it with ``(count, count_a, count_b, n)``, as arrays or numbers, to get an array of float64."""

    formula: Formula
    order: Formula | Literal["itself"] | None = None
    """What ranks pairs by this measure, strongest first; None if it cannot. An order is the same when the sides swap,
    never falls as ``count`` grows, and never rises as ``count_b`` grows. The search for the best pairs relies on it."""

    def __call__(self, count: ArrayLike, count_a: ArrayLike, count_b: ArrayLike, n: ArrayLike) -> Array:
        """The measure, and NaN where it is undefined, as it is after any division by zero."""
        values = self.extended(count, count_a, count_b, n)
        values[np.isinf(values)] = np.nan
        return values

    def extended(self, count: ArrayLike, count_a: ArrayLike, count_b: ArrayLike, n: ArrayLike) -> Array:
        """The measure, and infinity where that is its limit."""
        return _evaluate(self.formula, count, count_a, count_b, n)

    def strength(self, count: ArrayLike, count_a: ArrayLike, count_b: ArrayLike, n: ArrayLike) -> Array:
        """A number to rank by, higher for a stronger attraction, and NaN where the measure says nothing."""
        return _evaluate(self.order if callable(self.order) else self.formula, count, count_a, count_b, n)


MEASURES = {
    "support": Measure(_support, "itself"),
    "confidence": Measure(_confidence),
    "expected": Measure(_expected),
    "lift": Measure(_lift, "itself"),
    "leverage": Measure(_leverage, "itself"),
    "conviction": Measure(_conviction),
    "zhang": Measure(_zhang),
    "certainty": Measure(_certainty),
    "jaccard": Measure(_jaccard, "itself"),
    "dice": Measure(_dice, "itself"),
    "cosine": Measure(_cosine, "itself"),
    "kulczynski": Measure(_kulczynski, "itself"),
    "imbalance": Measure(_imbalance),
    "odds_ratio": Measure(_odds_ratio, "itself"),
    "phi": Measure(_phi, "itself"),
    "chi2": Measure(_chi2, _phi),
    "pmi": Measure(_pmi, _lift),
    "ppmi": Measure(_ppmi, _lift),
    "npmi": Measure(_npmi, "itself"),
    "g2": Measure(_g2, "itself"),
    "fisher_p": Measure(_fisher_p, _fisher_order),
}

# What arules, mlxtend and NLTK call them, without case or punctuation.
_OTHER_NAMES = {
    "zhangs": "zhang",
    "zhangsmetric": "zhang",
    "certaintyfactor": "certainty",
    "kulc": "kulczynski",
    "kulczynsky": "kulczynski",
    "imbalanceratio": "imbalance",
    "chisq": "chi2",
    "chisquare": "chi2",
    "chisquared": "chi2",
    "llr": "g2",
    "likelihoodratio": "g2",
    "fisher": "fisher_p",
    "fishersp": "fisher_p",
    "fishersexacttest": "fisher_p",
}


def measure_name(name: object, choices: Collection[str] = MEASURES, argument: str = "measures") -> str:
    """The one of ``choices`` that ``name`` means. Case, punctuation and the names of other tools are forgiven."""
    spelling = "".join(filter(str.isalnum, str(name).replace("²", "2").lower()))
    known = {choice.replace("_", ""): choice for choice in choices}
    known |= {other: choice for other, choice in _OTHER_NAMES.items() if choice in choices}
    if spelling in known:
        return known[spelling]
    hint = "".join(f" Did you mean {known[close]!r}?" for close in difflib.get_close_matches(spelling, known, 1, 0.7))
    raise InputError(f"{argument} cannot be {name!r}.{hint} The choices are {', '.join(choices)}.")


def measure_names(names: str | Iterable[str] | None, also: Collection[str] = ()) -> list[str]:
    """Check a ``measures=`` argument: a list, a name, names with commas between, or ``"all"``.

    ``also`` holds the measures that the caller computes itself.
    """
    if names is None:
        return []
    choices = [*MEASURES, *also]
    given = [names] if isinstance(names, str) or not isinstance(names, Iterable) else names
    parts = [part.strip() for name in given for part in str(name).split(",") if part.strip()]
    return choices if parts == ["all"] else list(dict.fromkeys(measure_name(part, choices) for part in parts))


def measure_columns(
    names: Iterable[str], count: ArrayLike, count_a: ArrayLike, count_b: ArrayLike, n: ArrayLike
) -> dict[str, pl.Series]:
    """A column for each of the named measures, with null where it is undefined."""
    return {name: pl.Series(name, MEASURES[name](count, count_a, count_b, n), nan_to_null=True) for name in names}


def _evaluate(formula: Formula, *counts: ArrayLike) -> Array:
    broadcast = np.broadcast_arrays(*counts)
    columns = [column.reshape(-1) for column in broadcast]
    values = np.empty(len(columns[0]))

    def fill(span: tuple[int, int]) -> None:
        block = slice(*span)
        with np.errstate(divide="ignore", invalid="ignore"):
            values[block] = formula(*(column[block].astype(np.float64) for column in columns))

    run_tasks(fill, spans(len(values), _BLOCK))
    return values.reshape(broadcast[0].shape)
