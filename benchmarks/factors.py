"""ALS, EASE and the RBM beside their peers at equal settings, and the quality of each model's defaults.

``RECTOOLS_PYTHON`` names the Python of an environment with RecTools. ``--full`` adds the slow rows. Peers get their
matrix ready made, where our times include building it. All lists are scored by the same code.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import goeswith as gw
from benchmarks.harness import FULL, QUICK, added_memory, best_time, installed, print_table
from benchmarks.ranking import for_peers, generated, microseconds, movielens_u1, published
from goeswith.core.threads import spans, thread_count
from goeswith.counts.product import top_scores
from goeswith.measures.ranking import held_out, mean_ndcg

FACTORS, ITERATIONS, EPOCHS, BATCH = 64, 15, 1 if QUICK else 15, 128
MOST_JUDGED, MOST_DENSE_ITEMS = 10_000, 20_000


class Task:
    """A split, and the NDCG@10 of any scoring function on up to `MOST_JUDGED` of its users."""

    def __init__(self, name, train, test):
        self.name, self.train, self.histories = name, train, gw.Popular().fit(train).histories
        users, truth, _ = held_out(train, test)
        chosen = np.arange(0, len(users), -(-len(users) // MOST_JUDGED))
        self.users, self.truth, self.matrix = users[chosen], truth.take(chosen), for_peers(self.histories)

    def ndcg(self, scores_of):
        lists = []
        for start, stop in spans(len(self.users), 256):
            users = self.users[start:stop]
            lists.append(top_scores(np.array(scores_of(users), np.float32), 10, self.histories.take(users)).columns)
        return f"{mean_ndcg(np.concatenate(lists), self.truth):.4f}"

    def ours(self, model):
        seconds, _ = best_time(lambda: model.fit(self.train))
        ndcg = self.ndcg(lambda users: model.scores(self.histories.take(users), users))
        return {"data": self.name, "goeswith s": seconds, "NDCG@10": ndcg}

    def beside(self, row, peer, seconds, scores_of):
        row |= {f"{peer} s": seconds, f"{peer} NDCG@10": self.ndcg(scores_of)}
        row[f"speed-up on {peer}"] = seconds / row["goeswith s"]


def als_row(task):
    model = gw.ALS(FACTORS, iterations=ITERATIONS)
    row = task.ours(model)
    settings = {"factors": FACTORS, "regularization": model.penalty, "iterations": ITERATIONS}

    def race(name, fit):
        with threadpool_limits(1, "blas"):  # both peers bring their own threads
            seconds, peer = best_time(fit)
        user_factors, item_factors = np.asarray(peer.user_factors), np.asarray(peer.item_factors)
        task.beside(row, name, seconds, lambda users: user_factors[users] @ item_factors.T)

    def fit_implicit():
        from implicit.cpu.als import AlternatingLeastSquares

        peer = AlternatingLeastSquares(alpha=model.confidence, num_threads=thread_count(), random_state=0, **settings)
        peer.fit(task.matrix, show_progress=False)
        return peer

    def fit_rusket():
        import rusket

        return rusket.ALS(alpha=model.confidence - 1, **settings).fit(task.matrix)  # its confidence is 1 + alpha

    for name, fit in (("implicit", fit_implicit), ("rusket", fit_rusket)):
        if installed(name):
            race(name, fit)
    return row


def ease_row(task):
    """RecTools needs several dense matrices of items by items, so it runs on small catalogues only."""
    model = gw.EASE(block=MOST_DENSE_ITEMS // 20 if task.train.n_items > MOST_DENSE_ITEMS else None)
    with added_memory() as added:
        model.fit(task.train)
    row = task.ours(model) | {"block": model.block, "added MB": added.megabytes}
    if not (python := os.environ.get("RECTOOLS_PYTHON")):
        print("RECTOOLS_PYTHON is not set, so RecTools is not timed.", file=sys.stderr)
    elif model.block is None:
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder, "pairs.npy"), np.column_stack([task.histories.entry_rows(), task.histories.columns]))
            script = Path(__file__).with_name("factors_rectools.py")
            command = [python, script, folder, str(model.penalty), str(thread_count())]
            seconds = float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
            weights = np.load(Path(folder, "weights.npy"))
        task.beside(row, "RecTools", seconds, lambda users: task.matrix[users] @ weights)
    return row


def rbm_row(task, hidden, epochs):
    from sklearn.neural_network import BernoulliRBM

    row = task.ours(gw.RBM(hidden, epochs, BATCH)) | {"hidden": hidden, "epochs": epochs}
    peer = BernoulliRBM(hidden, batch_size=BATCH, n_iter=epochs, random_state=0)
    seconds, _ = best_time(lambda: peer.fit(task.matrix), repeats=1)

    def scores_of(users):
        return peer.transform(task.matrix[users]) @ peer.components_ + peer.intercept_visible_

    task.beside(row, "BernoulliRBM", seconds, scores_of)
    return row


def default_row(task, model):
    row = {"model": repr(model)} | task.ours(model)
    users = model.users.take(task.users[:1000]).to_list()
    return row | {"all lists s": best_time(model.recommend)[0], "one user µs": microseconds(model.recommend, users)}


def main():
    defaults = [gw.EASE(), gw.ALS(), gw.RBM(epochs=2 if QUICK else None), gw.RuleRecommender()]
    for model in (*defaults, gw.EASE(block=8)):
        model.fit([list(range(start, start + 5)) for start in range(20)]).recommend()
    if QUICK:
        small, large = [Task("generated", *generated(20_000))], []
    else:
        small, large = [Task("ml-1m", *published("ml-1m"))], [Task("gowalla", *published("gowalla"))]
    if FULL:
        large.append(Task("generated", *generated(10_000_000)))
    title = f"ALS fit, {FACTORS} factors, {ITERATIONS} iterations (target: 2x implicit, ahead of rusket)"
    print_table(title, [als_row(task) for task in small + large])
    print_table("EASE fit (target: 3x)", [ease_row(task) for task in small + large])
    machines = [rbm_row(task, hidden, EPOCHS) for task in small for hidden in (20, 200)]
    print_table("RBM fit (target: 3x)", machines + [rbm_row(task, 20, 1) for task in large[:1] if FULL])
    judged = small if QUICK else [Task("ml-100k u1", *movielens_u1()), *small]
    rows = [default_row(task, model) for task in judged for model in defaults]
    print_table("Default settings (targets: RBM NDCG@10 0.40 on ml-1m; one user within 150 µs)", rows)


if __name__ == "__main__":
    main()
