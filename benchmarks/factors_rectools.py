"""Time RecTools' EASE for `benchmarks.factors`. It runs in an environment of its own, because it pins older packages.

Arguments: a folder with ``pairs.npy`` (rows of user and item codes), the regularization and the number of threads.
It prints the seconds, and leaves ``weights.npy`` in the folder.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from rectools.dataset import Dataset
from rectools.models import EASEModel

folder, regularization, threads = Path(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3])
pairs = pd.DataFrame(np.load(folder / "pairs.npy"), columns=["user_id", "item_id"])
dataset = Dataset.construct(pairs.assign(weight=1.0, datetime=pd.Timestamp(0)))
times = []
while len(times) < 3 and sum(times) < 5:
    start = time.perf_counter()
    model = EASEModel(regularization, recommend_n_threads=threads).fit(dataset)
    times.append(time.perf_counter() - start)
order = np.argsort(dataset.item_id_map.external_ids)
np.save(folder / "weights.npy", np.ascontiguousarray(model.weight[np.ix_(order, order)], np.float32))
print(min(times))
