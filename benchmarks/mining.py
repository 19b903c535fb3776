"""Itemsets and rules beside pyfim, rusket and mlxtend, from Python lists of baskets to the finished result.

mlxtend and rusket's rules take minutes, so they run only with --full. --text gives every peer the items as text.
"""

import gzip
import multiprocessing
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from statistics import geometric_mean

import fim
import numpy as np
import pandas as pd
import rusket
from mlxtend import frequent_patterns
from mlxtend.preprocessing import TransactionEncoder

import goeswith as gw
from benchmarks.harness import FULL, QUICK, added_memory, best_time, print_table, real_data
from goeswith import mlxtend as layer

# file: min count, min confidence
WORKLOADS = {
    "groceries.csv": (10, 0.5),
    "chess.dat": (1_598, 0.95),
    "mushroom.dat": (813, 0.9),
    "connect.dat.gz": (54_046, 0.99),
    "retail.dat": (9, 0.5),
    "T10I4D100K.dat": (10, 0.5),
    "online_retail.dat": (50, 0.9),
}
FILES = list(WORKLOADS)[: 1 if QUICK else None]
SPARSE = ("retail.dat", "T10I4D100K.dat", "online_retail.dat")
PATIENCE = 60


@cache
def load(file):
    with (gzip.open if file.endswith(".gz") else open)(real_data() / "baskets" / file, "rt") as lines:
        if file.endswith(".csv"):
            return [line.rstrip("\n").split(",") for line in lines]
        return [line.split() if "--text" in sys.argv else list(map(int, line.split())) for line in lines]


def support(file):
    return (WORKLOADS[file][0] - 0.5) / len(load(file))


def ours(file, job):
    min_count, min_confidence = WORKLOADS[file]
    if job == "rules":
        return gw.rules(load(file), min_count, min_confidence=min_confidence)
    return gw.itemsets(load(file), min_count, kind=job)


def pyfim(algorithm, file, job):
    min_count, min_confidence = WORKLOADS[file]
    settings = {"conf": 100 * min_confidence, "mode": "o", "zmin": 2, "report": "ac"} if job == "rules" else {}
    target = {"all": "s", "closed": "c", "maximal": "m", "rules": "r"}[job]
    return getattr(fim, algorithm)(load(file), target=target, supp=-min_count, **settings)


def rusket_mine(method, file, job):
    baskets = load(file)
    encoder = layer.TransactionEncoder().fit(baskets)  # quicker than rusket's own from_transactions
    names = [str(column) for column in encoder.columns_]
    found = rusket.mine(encoder.transform(baskets, sparse=True), support(file), method=method, column_names=names)
    if job == "rules":
        return rusket.association_rules(found, len(baskets), min_threshold=WORKLOADS[file][1])
    return found


def mlxtend_style(encoder, fpgrowth, association_rules, file, job):
    baskets = load(file)
    cells = encoder.fit(baskets).transform(baskets, sparse=True).astype(np.int8)
    frame = pd.DataFrame.sparse.from_spmatrix(cells, columns=map(str, encoder.columns_))
    found = fpgrowth(frame.astype(pd.SparseDtype(bool, False)), support(file), use_colnames=True)
    return association_rules(found, min_threshold=WORKLOADS[file][1]) if job == "rules" else found


def mlxtend(file, job):
    return mlxtend_style(
        TransactionEncoder(), frequent_patterns.fpgrowth, frequent_patterns.association_rules, file, job
    )


def our_layer(file, job):
    return mlxtend_style(layer.TransactionEncoder(), layer.fpgrowth, layer.association_rules, file, job)


def seconds(call, *arguments):
    return best_time(lambda: call(*arguments), repeats=9, patience=4)[0]


def _timed(call, file, job):
    warnings.simplefilter("ignore")
    load(file)
    return seconds(call, file, job)


def apart(call, file, job, patience=PATIENCE):
    """The seconds of a slow peer in a process of its own, or infinity if it is stopped for taking too long."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(_timed, (call, file, job)).get(patience + 5)
        except multiprocessing.TimeoutError:
            return float("inf")


def speed(job):
    rows = []
    for file in FILES:
        row = {"workload": file.split(".")[0], "results": len(ours(file, job)), "goeswith s": seconds(ours, file, job)}
        peers = {"pyfim s": min(seconds(pyfim, algorithm, file, job) for algorithm in ("eclat", "fpgrowth"))}
        if job == "all":
            # rusket's Eclat takes minutes on sparse baskets.
            methods = ("eclat", "fpgrowth") if FULL or file not in SPARSE else ("fpgrowth",)
            peers["rusket s"] = min(seconds(rusket_mine, method, file, job) for method in methods)
        if job == "rules" and (FULL or file == "groceries.csv"):
            peers["rusket s"] = apart(partial(rusket_mine, "eclat"), file, job, 10)
            peers["mlxtend s"] = apart(mlxtend, file, job, 10)
        rows.append({**row, **peers, "ratio": min(peers.values()) / row["goeswith s"]})
    print_table(f"Mining {job}: {geometric_mean(row['ratio'] for row in rows):.1f}x the fastest peer", rows)


def top():
    rows = []
    for file in FILES:
        best = partial(gw.itemsets, load(file), top=1000)
        threshold = best()["count"].min()
        times = {"top s": seconds(best), "at that count s": seconds(gw.itemsets, load(file), threshold)}
        rows.append({"workload": file.split(".")[0], "count": threshold, **times, "ratio": np.divide(*times.values())})
    print_table("top=1000, against mining at the count that it ends on", rows)


def _memory(call, file, job):
    call(FILES[0], job)
    gw.rules([[1, 2]], 1)
    load(file)
    with added_memory() as added:
        result = call(file, job)
    del result
    return added.megabytes


def memory():
    rows = [{"workload": file.split(".")[0]} for file in FILES[1:]]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for row, file in zip(rows, FILES[1:], strict=True):
            for job in ("all", "rules"):
                for name, call in (("goeswith", ours), ("pyfim", partial(pyfim, "eclat"))):
                    row[f"{job}: {name} MB"] = pool.submit(_memory, call, file, job).result()
    print_table("Memory that a call adds", rows)


def drop_in():
    rows = []
    for file in FILES:
        our_layer(FILES[0], "all")
        mine, theirs = seconds(our_layer, file, "all"), apart(mlxtend, file, "all")
        rows.append({"workload": file.split(".")[0], "goeswith.mlxtend s": mine, "mlxtend s": theirs})
        rows[-1]["ratio, at least"] = min(theirs, PATIENCE) / mine
    print_table(f"fpgrowth: at least {geometric_mean(row['ratio, at least'] for row in rows):.0f}x mlxtend", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {job: partial(speed, job) for job in ("all", "rules", "closed", "maximal")} | {"top": top, "memory": memory}
    parts |= {"mlxtend": drop_in} if FULL or QUICK else {}
    for name in [name for name in sys.argv if name in parts] or parts:
        parts[name]()
