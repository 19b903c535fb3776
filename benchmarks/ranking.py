"""Item neighbours and lists beside similaripy, sparse_dot_topn and implicit. With ``--full``, Auto's quality too."""

import time

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

import goeswith as gw
from benchmarks.harness import FULL, QUICK, added_memory, best_time, installed, print_table, real_data
from goeswith.core.sparse import Sparse
from goeswith.core.threads import thread_count
from goeswith.counts.product import top_product
from goeswith.measures.ranking import held_out, list_metrics, mean_ndcg
from goeswith.models.ranking.histories import histories_of

NEIGHBORS, LENGTH, CALLS = 100, 10, 500


def published(name):
    return [gw.read(real_data() / name / f"{part}.csv.gz") for part in ("train", "test")]


def generated(rows, seed=0):
    """Users of skewed sizes, each of whom draws on the best sellers and on a taste of their own."""
    random = np.random.default_rng(seed)
    n_users, n_items = rows // 40, rows // 100
    sizes = random.lognormal(0, 0.8, n_users)
    users = np.repeat(np.arange(n_users), np.ceil(sizes * 1.4 * rows / sizes.sum()).astype(int))
    tastes = random.integers(0, n_items, n_users)[users] * (random.random(len(users)) < 0.7)
    items = (tastes + (n_items ** random.random(len(users))).astype(int)) % n_items
    return gw.split(pl.DataFrame({"user": users, "item": items}), by="per_user", test=0.1)


def for_peers(matrix):
    """Peers get their matrix ready made, where our times include building it."""
    return csr_matrix(
        (matrix.values, matrix.columns, matrix.offsets.astype(np.int32)), (matrix.n_rows, matrix.n_columns)
    )


def fit_row(name, train, test):
    """Cosine neighbours. Both sets of weights are scored by the same code."""
    ours, model = best_time(lambda: gw.ItemKNN(NEIGHBORS).fit(train))
    users, truth, _ = held_out(train, test)
    histories = histories_of(model.histories, users)

    def ndcg(weights):
        return mean_ndcg(top_product(histories, weights, LENGTH, histories).columns, truth)

    row = {"data": name, "rows": len(train), "goeswith s": ours, "NDCG@10": ndcg(model.weights)}
    if installed("similaripy"):
        import similaripy

        holders = for_peers(model.histories.transposed())
        # One more neighbour, because similaripy counts each item as its own nearest.
        options = {"k": NEIGHBORS + 1, "verbose": False, "format_output": "csr", "num_threads": thread_count()}
        theirs, nearest = best_time(lambda: similaripy.cosine(holders, **options))
        row |= {"similaripy s": theirs, "its NDCG@10": ndcg(Sparse.from_scipy(nearest.T)), "speed-up": theirs / ours}
    return row, model


def lists_row(name, model):
    """The same product on both sides. Ours also leaves out what each user has, and builds the frame."""
    with added_memory() as added:
        model.recommend(k=LENGTH)
    ours, _ = best_time(lambda: model.recommend(k=LENGTH))
    row = {"data": name, "goeswith s": ours, "added MB": added.megabytes}
    row["users x items MB"] = 4e-6 * len(model.users) * len(model.items)
    if installed("sparse_dot_topn"):
        from sparse_dot_topn import sp_matmul_topn

        left, right = for_peers(model.histories), for_peers(model.weights)
        theirs, _ = best_time(lambda: sp_matmul_topn(left, right, LENGTH, sort=True, n_threads=thread_count()))
        row |= {"sparse_dot_topn s": theirs, "speed-up": theirs / ours}
    return row


def microseconds(call, arguments):
    """The median time of one call."""
    return 1e6 * float(np.median([seconds_of(call, argument) for argument in arguments]))


def seconds_of(call, argument):
    start = time.perf_counter()
    call(argument)
    return time.perf_counter() - start


def one_user_row(name, train, knn):
    codes = np.random.default_rng(0).integers(0, train.n_users, CALLS)
    users = knn.users.take(codes).to_list()
    row = {"data": name, "ItemKNN µs": microseconds(knn.recommend, users)}
    row["RP3beta µs"] = microseconds(gw.RP3beta().fit(train).recommend, users)
    if installed("implicit"):
        from implicit.nearest_neighbours import CosineRecommender

        matrix, peer = for_peers(knn.histories).astype(np.float64), CosineRecommender(NEIGHBORS)
        peer.fit(matrix, show_progress=False)
        row["implicit µs (codes, no frame)"] = microseconds(lambda user: peer.recommend(user, matrix[user]), codes)
    return row


def speed():
    gw.ItemKNN().fit([["a", "b"], ["b", "c"]]).recommend()
    sources = {"generated": lambda: generated(20_000)}
    if not QUICK:
        sources = {"ml-1m": lambda: published("ml-1m"), "gowalla": lambda: published("gowalla")}
        sources["generated"] = lambda: generated(10_000_000)
    fits, lists, single = [], [], []
    for name, load in sources.items():
        train, test = load()
        row, model = fit_row(name, train, test)
        fits.append(row)
        lists.append(lists_row(name, model))
        single.append(one_user_row(name, train, model))
    print_table(f"Cosine kNN fit, {NEIGHBORS} neighbours (target: 2x)", fits)
    print_table(f"Top {LENGTH} for all users (target: 2x)", lists)
    print_table("One user's list, with its frame (target: 150 µs)", single)


def movielens_u1():
    columns = {"user": 0, "item": 1, "rating": 2, "time": 3, "header": False, "sep": "\t"}
    return [gw.read(real_data() / "ml-100k" / f"u1.{part}", **columns) for part in ("base", "test")]


def online_retail():
    return gw.split(gw.read(real_data() / "online_retail.csv.gz"), by="time", test="2011-09-01")


def auto_row(name, target, train, test, k=10, repeats=False):
    """Known users only. An item that training never saw counts as a miss."""
    seconds, model = best_time(lambda: gw.Auto().fit(train), repeats=1)
    users, truth, _ = held_out(train, test, repeats)

    def metrics(model):
        lines = model.rank(histories_of(model.histories, users), users, k, repeats)
        return {name: float(each.mean()) for name, each in list_metrics(lines.items.reshape(-1, k), truth).items()}

    ours, baseline = metrics(model), metrics((gw.BuyAgain() if repeats else gw.Popular()).fit(train))
    figures = {"NDCG": ours["ndcg"], "recall": ours["recall"], "baseline NDCG": baseline["ndcg"]}
    return {"data": name, "k": k, **{key: f"{value:.4f}" for key, value in figures.items()}, "fit s": seconds} | target


def quality():
    gw.Auto().fit(generated(5_000)[0])
    rows = [auto_row("ml-100k u1", {"target": "NDCG 0.565"}, *movielens_u1())]
    if not QUICK:
        rows += [
            auto_row("ml-1m", {"target": "NDCG 0.44, 120 s"}, *published("ml-1m")),
            auto_row("Online Retail, repeats", {"target": "NDCG 0.41"}, *online_retail(), repeats=True),
            auto_row("gowalla", {"target": "NDCG 0.156, recall 0.187, 300 s"}, *published("gowalla"), k=20),
        ]
    print_table("Auto, with default settings", rows)


if __name__ == "__main__":
    speed()
    if FULL:
        quality()
