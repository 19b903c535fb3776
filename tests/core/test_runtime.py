"""Threads, forks, Ctrl-C and read-only installs."""

import multiprocessing
import os
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import goeswith as gw
from goeswith.core import memory, progress
from goeswith.core.files import replacing
from goeswith.core.threads import run_tasks


def dense_baskets(n_baskets, n_items):
    return [np.flatnonzero(row).tolist() for row in np.random.default_rng(0).random((n_baskets, n_items)) < 0.5]


def python(code, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True).stdout


def test_tasks_come_back_in_order_and_may_nest(threads):
    threads(3)
    assert run_tasks(lambda n: sum(run_tasks(abs, range(n))), range(20)) == [n * (n - 1) // 2 for n in range(20)]


def test_an_error_in_a_task_reaches_the_caller(threads):
    threads(3)
    with pytest.raises(ZeroDivisionError):
        run_tasks(lambda n: 1 / n, range(-20, 20))


def test_no_result_depends_on_the_threads(threads):
    data = gw.read(dense_baskets(400, 24))

    def mine(_=None):
        return gw.rules(data, min_count=12, min_confidence=0.7), gw.itemsets(data, top=500, kind="closed")

    threads(1)
    expected = mine()
    threads(4)
    with ThreadPoolExecutor(4) as callers:
        for found in callers.map(mine, range(4)):
            assert all(map(pl.DataFrame.equals, found, expected))


def test_ctrl_c_stops_a_search_that_would_never_end(request):
    # A shell starts a background job with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    gw.itemsets([[1]], 1)
    data = gw.read(dense_baskets(3000, 400))
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        gw.itemsets(data, min_count=2, kind="maximal", max_size=5)


def test_long_work_is_announced(monkeypatch, caplog):
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 0)
    caplog.set_level("INFO", "goeswith")
    run_tasks(abs, [1], "Counting sheep")
    assert caplog.messages == ["Counting sheep..."]


def _everything(folder):
    data = gw.read(folder / "orders.csv")
    train, test = gw.split(data, by="time")
    rules = gw.rules(train, top=20)
    many = [[item, item + 1] for item in range(3000)]
    model = gw.ItemKNN().fit(train)
    model.save(folder / "model.gw")
    gw.write(rules, folder / "rules.csv")
    return [
        gw.validate(rules, test),
        gw.validate(gw.rules(many, 1), many),
        gw.itemsets([[f"item {item}" for item in basket] for basket in many], 2, kind="closed"),
        gw.itemsets(data.where(pl.col("price") > 3).by_category(), top=9),
        gw.discover(data),
        gw.pairs(data, top=9),
        gw.dependence(data, permutations=9),
        gw.load(folder / "model.gw").recommend(),
        gw.evaluate(model, train, test),
        gw.RuleRecommender().fit(train).recommend(),
        gw.validate(rules, gw.folds(data, by="basket", n=2)),
        gw.NeighborTagger().fit({"a": ["x"], "b": ["x", "y"]}, {"a": ["b"], "c": ["b"]}).scores("c"),
    ]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system does not fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_calls_work_after_a_fork(tmp_path):
    gw.datasets.shop(3000).rows.write_csv(tmp_path / "orders.csv")
    expected = _everything(tmp_path)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.apply_async(_everything, (tmp_path,)).get(120)
        with pytest.raises(gw.InputError, match="missing"):
            pool.apply_async(gw.read, (tmp_path / "missing.csv",)).get(120)
    assert all(map(pl.DataFrame.equals, found, expected))


def test_kernels_run_with_nowhere_to_cache_them():
    code = """
        import tempfile
        def refuse(*arguments, **keywords):
            raise PermissionError
        tempfile.TemporaryFile = refuse  # how Numba asks whether it may write to a folder
        import goeswith as gw
        from goeswith.data.lists import _translate
        print(gw.read([[1, 2], [2]]).n_items, _translate.stats.cache_path)
    """
    assert python(code).split() == ["2", "None"]


def test_a_cached_kernel_notices_an_edit_to_one_that_it_calls(tmp_path):
    header = "from goeswith.core.jit import kernel\n"
    (tmp_path / "outer.py").write_text(f"{header}from inner import number\n@kernel\ndef twice(): return 2 * number()")
    for number in (1, 21):
        (tmp_path / "inner.py").write_text(f"{header}@kernel\ndef number(): return {number}")
        assert int(python("import outer; print(outer.twice())", PYTHONPATH=str(tmp_path))) == 2 * number


def test_memory_is_refused_before_it_is_allocated(monkeypatch):
    monkeypatch.setenv("GOESWITH_MEMORY_MB", "100")
    memory.require(9e7, "A table", "Ask for less.")
    with pytest.raises(gw.LimitError, match=r"A table needs 2\.0 GB of memory, and 105 MB is free\. Ask for less"):
        memory.require(2e9, "A table", "Ask for less.")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (target := tmp_path / "out.csv").write_text("old")
    with pytest.raises(RuntimeError), replacing(target) as scratch:
        scratch.write_text("half")
        raise RuntimeError
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]
