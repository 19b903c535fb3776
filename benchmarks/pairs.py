"""The top 100 pairs by G² beside SciPy and NLTK, memory on a million items, and the level of the independence test.

``--full`` adds NLTK on every input, and 50 million rows.
"""

import itertools
from collections import Counter

import numpy as np
import polars as pl

import goeswith as gw
from benchmarks.harness import FULL, QUICK, added_memory, best_time, installed, print_table, real_data
from goeswith.data.dataset import Dataset
from goeswith.data.ids import Ids

TOP, MIN_COUNT = 100, 2


def generated(rows, items, seed=0):
    """Baskets of ten items on average, with Zipf's law for their popularity. Built in place, to leave memory free."""
    random = np.random.default_rng(seed)
    baskets, codes = np.empty(rows, np.int32), np.empty(rows, np.int32)
    shuffled, begun = random.permutation(items), 0
    for start in range(0, rows, 1 << 20):
        piece = slice(start, min(start + (1 << 20), rows))
        size = piece.stop - start
        baskets[piece] = begun + np.cumsum(random.random(size) < 0.1)
        codes[piece] = shuffled[(20 * (items / 20 + 1) ** random.random(size) - 20).astype(np.int64)]
        begun = baskets[piece.stop - 1]
    ids = {"basket": Ids(pl.Series(np.arange(begun + 1))), "item": Ids(pl.Series(np.arange(items)))}
    return Dataset({"basket": baskets, "item": codes}, ids).merged()


def documents(count, sizes, tie=0.0, beats=False, seed=0):
    """Documents of very mixed lengths that name things of several kinds, with ``sizes`` names of each kind.

    With the chance ``tie``, a company is the one that goes with a person in the document; otherwise kinds are
    independent. With ``beats``, the names of one kind come in clusters, as colleagues do.
    """
    random, rows = np.random.default_rng(seed), []
    lengths = np.where(random.random(count) < 0.15, random.integers(8, 25, count), random.integers(1, 3, count))
    baskets, named = np.repeat(np.arange(count), lengths), {}
    for kind, size in sizes.items():
        popularity = 1 / np.arange(1, size + 1)
        names = random.choice(size, len(baskets), p=popularity / popularity.sum())
        if beats:
            names = (names % 3 + random.integers(size, size=count)[baskets]) % size
        if kind == "company":
            names = np.where(random.random(len(names)) < tie, named["person"] % size, names)
        named[kind] = names
        rows.append(pl.DataFrame({"basket": baskets, "item": [f"{kind} {name}" for name in names], "category": kind}))
    return gw.read(pl.concat(rows))


def rejection_rates(trials, count, sizes, **options):
    """How often our test and the textbook one reject independence at 0.05."""
    tables = (
        gw.crosstab(documents(count, sizes, seed=seed, **options), "person", "company", permutations=199, seed=seed)
        for seed in range(trials)
    )
    return np.mean([(table.p_value <= 0.05, table.asymptotic_p_value <= 0.05) for table in tables], axis=0).tolist()


def with_scipy(matrix):
    from scipy.special import xlogy

    n, shared = matrix.shape[0], (matrix.T @ matrix).tocoo()
    counts = shared.diagonal().astype(np.float64)
    kept = (shared.row < shared.col) & (shared.data >= MIN_COUNT)
    both, a, b = shared.data[kept].astype(np.float64), shared.row[kept], shared.col[kept]
    margins = xlogy(counts, counts) + xlogy(n - counts, n - counts)
    count_a, count_b = counts[a], counts[b]
    cells = sum(xlogy(cell, cell) for cell in (both, count_a - both, count_b - both, n - count_a - count_b + both))
    g2 = 2 * (cells - margins[a] - margins[b] + xlogy(n, n)) * np.sign(both * n - count_a * count_b)
    best = np.argpartition(-g2, TOP)[:TOP]
    return set(zip(a[best].tolist(), b[best].tolist(), strict=True))


def with_nltk(baskets):
    from nltk.metrics import BigramAssocMeasures

    n, counts = len(baskets), Counter(itertools.chain.from_iterable(baskets))
    shared = Counter(pair for basket in baskets for pair in itertools.combinations(basket, 2))
    scores = {
        (a, b): BigramAssocMeasures.likelihood_ratio(both, (counts[a], counts[b]), n)
        for (a, b), both in shared.items()
        if both >= MIN_COUNT and both * n > counts[a] * counts[b]
    }
    return set(sorted(scores, key=scores.get, reverse=True)[:TOP])


def compare(name, data, slow_peer):
    """Each tool starts from its own structure in memory: a Dataset, a CSR matrix, or sorted lists of integers."""
    ours, found = best_time(lambda: gw.pairs(data, top=TOP, min_count=MIN_COUNT))
    best = set(zip(*(data.ids("item").codes(found[side]).tolist() for side in "ab"), strict=True))
    row = {"data": name, "rows": len(data), "goeswith s": ours}
    matrix = data.matrix().to_scipy().astype(np.int32)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    seconds, theirs = best_time(lambda: with_scipy(matrix))
    row |= {"SciPy s": seconds, "x SciPy (target 4)": seconds / ours, "same pairs as SciPy": len(best & theirs)}
    if slow_peer and installed("nltk"):
        baskets = [basket.tolist() for basket in np.split(matrix.indices, matrix.indptr[1:-1])]
        with_nltk([[0, 1], [0, 1], [2]])
        seconds, theirs = best_time(lambda: with_nltk(baskets))
        row |= {"NLTK s": seconds, "x NLTK (target 50)": seconds / ours, "same pairs as NLTK": len(best & theirs)}
    return row


def memory(rows, items):
    data, table = generated(rows, items), []
    for limit in ({"top": TOP}, {"per_item": 10}):
        with added_memory() as added:
            seconds, found = best_time(lambda limit=limit: gw.pairs(data, **limit), repeats=1)
        size = {"rows": len(data), "items": data.n_items, "limit": str(limit), "pairs": len(found)}
        table.append({**size, "s": seconds, "added MB": added.megabytes, "data MB": 8 * len(data) / 1e6})
    return table


def levels(trials):
    cases = {
        "few names": (300, {"person": 10, "company": 8}, {}),
        "many rare names": (300, {"person": 200, "company": 100}, {}),
        "rare names in clusters": (300, {"person": 200, "company": 100}, {"beats": True}),
        "2,000 documents": (2000, {"person": 10, "company": 8}, {}),
        "dependent: 1 company in 10 follows a person": (300, {"person": 10, "company": 8}, {"tie": 0.1}),
    }
    return [
        dict(
            zip(("documents", "goeswith", "textbook"), (name, *rejection_rates(trials, *case, **options)), strict=True)
        )
        for name, (*case, options) in cases.items()
    ]


def main():
    gw.pairs([[0, 1]] * 2, per_item=1)
    print_table("Memory (target: 4 GB in all for 50 million rows)", memory(*_memory_size()))
    if QUICK:
        table = [compare("generated", generated(30_000, 1000), True)]
    else:
        names = ("retail", "online_retail")
        table = [compare(name, gw.read(real_data() / f"baskets/{name}.dat", layout="baskets"), True) for name in names]
        table.append(compare("generated", generated(5_000_000, 100_000), FULL))
    print_table(f"The top {TOP} pairs by G², of those seen at least {MIN_COUNT} times", table)
    trials = 3 if QUICK else 1000
    print_table(f"Share of {trials:,} simulated corpora in which independence is rejected at 0.05", levels(trials))


def _memory_size():
    return (30_000, 1000) if QUICK else (50_000_000 if FULL else 10_000_000, 1_000_000)


if __name__ == "__main__":
    main()
