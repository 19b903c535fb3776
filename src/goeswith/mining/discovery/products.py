"""What names and prices tell about products: which lines are fees, and which are variants of one another.

The word lists are English. Shared words, shared stock codes and prices work in any language that separates its words.
"""

import re
from collections import defaultdict
from functools import cached_property

import numpy as np

from goeswith.data.dataset import Dataset

_WORD = re.compile(r"[^\W_]+(?:['.][^\W_]+)?")
# What parts a product from its options, as in "T-shirt - Large" and "Shipping (Europe)".
_OPTIONS = re.compile(r"\s[-–—/|]\s|[,:(]")
_CODE_WITH_SUFFIX = re.compile(r"(\d{4,})[A-Za-z]{1,2}")
_MEASURE = re.compile(r"[\d.]+(g|kg|ml|cl|l|oz|lb|cm|mm|m|in|gb|tb|pk)")
_ASIDE = re.compile(r"\(\d{4}\)|\b(set|pack|box)( of |/| )\d+\b(?! piece)")  # a film's year, or "pack of 6"


def _words_of(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A name that ends in one of the first is a fee. The second also begin products' names ("manual coffee grinder"), so
# they count only among qualifiers.
_FEE_ENDINGS = _words_of(
    "adjustment charge charges commission delivery discount fee fees freight gratuity postage shipping surcharge tax "
    "vat versand versandkosten livraison envío"
)
_FEE_WORDS = _FEE_ENDINGS | _words_of("adjust carriage coupon deposit handling manual rounding samples tip tips")
_FEE_QUALIFIERS = _words_of(
    "1st 2nd bad bottle class code cost costs custom day debt domestic express first flat free insurance international "
    "local next overnight p packaging packing priority protection rate same second service standard tracked uk"
)
_COLOURS_AND_SIZES = _words_of(
    "beige black blue brown gold gray green grey ivory navy orange pink purple red silver teal turquoise white yellow "
    "xs s m l xl xxl mini small medium regular large lrg sml big extra size"
)
_FILLERS = _words_of("a an and de design for in of on the to with")
# A word in more of the names than this, such as the shop's own brand, tells nothing.
_COMMON_SHARE, _COMMON_LEAST = 0.25, 12
_SAMPLED_NAMES = 20_000
_SAME_PRICE, _LEAST_RANGE = 1.25, 4


def fees(data: Dataset) -> np.ndarray:
    """Whether each item is postage, a fee, a discount or the like, going by its name."""
    if data.has("rating"):
        return np.zeros(data.n_items, np.bool_)
    return np.array([_is_fee(name) for name in data.item_names()], np.bool_)


def _is_fee(name: str) -> bool:
    words = _WORD.findall(_OPTIONS.split(name.lower())[0])
    if _FEE_WORDS.isdisjoint(words):
        return False
    return words[-1] in _FEE_ENDINGS or set(words) <= _FEE_WORDS | _FEE_QUALIFIERS | _FILLERS


def typical(items: np.ndarray, amounts: np.ndarray, n_items: int) -> np.ndarray:
    """The median of each item's positive ``amounts``, which one mistyped order cannot move. NaN where it has none."""
    known = np.isfinite(amounts) & (amounts > 0)
    items, amounts = items[known], amounts[known]
    sizes = np.bincount(items, minlength=n_items)
    ascending = np.append(amounts[np.lexsort((amounts, items))], np.nan)
    return ascending[np.where(sizes > 0, np.cumsum(sizes) - sizes + (sizes - 1) // 2, -1)]


class Variants:
    """Tells whether two items are one product in another colour, size or design. ``prices`` may be NaN."""

    def __init__(self, data: Dataset, prices: np.ndarray) -> None:
        self._ids, self._names = data.ids("item").labels, data.item_names()
        self._categories = data.items["category"] if data.has("category") else None
        known = prices[~np.isnan(prices)]
        self._prices = prices if len(known) and not _one_price(known) else np.full(len(prices), np.nan)
        self._sample = np.arange(0, data.n_items, data.n_items // _SAMPLED_NAMES + 1)

    def alike(self, a: int, b: int) -> bool:
        codes = [_CODE_WITH_SUFFIX.fullmatch(str(self._ids[item])) for item in (a, b)]
        if codes[0] and codes[1] and codes[0][1] == codes[1][1]:
            return True
        name_a, name_b = self._names[a], self._names[b]
        if _essence(name_a) and _essence(name_a) == _essence(name_b):
            return True
        if self._categories is not None and self._categories[a] != self._categories[b]:
            return False
        words_a, words_b = self._telling(name_a), self._telling(name_b)
        stem_a, stem_b = (self._telling(_OPTIONS.split(name)[0]) for name in (name_a, name_b))
        if stem_a and stem_a == stem_b and 2 * len(stem_a) >= max(len(words_a), len(words_b)):
            return True
        shared, prices = words_a & words_b, self._prices[[a, b]]
        if np.isnan(prices).any():
            return len(shared) >= 2 and 2 * len(shared) > max(len(words_a), len(words_b))
        # In English the last words say what a thing is. The more of them agree, the more the prices may differ.
        if shared and prices.max() <= prices.min() * _SAME_PRICE ** (_shared_ending(name_a, name_b) - 1):
            return True
        if not shared or prices.max() > _SAME_PRICE * prices.min():
            return False
        if len(shared) >= 2 and 2 * len(shared) >= min(len(words_a), len(words_b)):
            return True
        # Any one word will do where it names a range: "doormat", if there are several and they cost the same.
        in_range = self._prices[list(set.intersection(*(self._items_with[word] for word in shared)))]
        in_range = in_range[~np.isnan(in_range)]
        return len(in_range) >= _LEAST_RANGE and _one_price(np.append(in_range, prices))

    def _telling(self, name: str) -> set[str]:
        most = max(_COMMON_LEAST, _COMMON_SHARE * len(self._sample))
        return {word for word in _essence(name) if len(self._items_with[word]) <= most}

    @cached_property
    def _items_with(self) -> dict[str, set[int]]:
        items_with = defaultdict(set)
        for item, name in zip(self._sample.tolist(), self._names[self._sample], strict=True):
            for word in _essence(name):
                items_with[word].add(item)
        return items_with


def _one_price(prices: np.ndarray) -> bool:
    low, high = np.quantile(prices, [0.25, 0.75])
    return bool(high <= _SAME_PRICE * low)


def _shared_ending(a: str, b: str) -> int:
    """How many of their last three words two names share, singular or plural."""
    ending_a, ending_b = ([word.removesuffix("s") for word in _WORD.findall(name.lower())[::-1]] for name in (a, b))
    return sum(ending_a[:length] == ending_b[:length] for length in (1, 2, 3))


def _essence(name: str) -> set[str]:
    """The words of a name that say what the product is."""
    words = _WORD.findall(_ASIDE.sub(" ", name.lower()))
    return {word for word in words if not _MEASURE.fullmatch(word)} - _COLOURS_AND_SIZES - _FILLERS
