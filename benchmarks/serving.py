"""The server's latency and throughput beside an empty FastAPI route, on loopback. ``--full`` adds a ten-minute soak.

The server remembers recent answers, so each figure is given twice: for users who come back, and for requests that are
all different, each of which the model must score. One process sends all the load, and takes a core of its own.
"""

import asyncio
import itertools
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

import goeswith as gw
from benchmarks.harness import FULL, QUICK, print_table, real_data

SECONDS = 0.2 if QUICK else 2.0
CLIENTS = 32
SOAK_SECONDS = 5 if QUICK else 600
SWAP_SECONDS = 1 if QUICK else 3

# The empty route runs on the same uvicorn settings as the real server.
EMPTY_SERVER = """
import socket, fastapi, uvicorn
from goeswith.serving.server import configure
app = fastapi.FastAPI()
@app.get("/empty")
async def empty():
    return {}
listener = socket.socket(proto=socket.IPPROTO_TCP)
listener.bind(("127.0.0.1", 0))
listener.listen()
print("http://127.0.0.1:%d/" % listener.getsockname()[1], flush=True)
uvicorn.Server(configure(app, workers=1)).run([listener])
"""


@contextmanager
def running(*arguments):
    """Run a Python server, and give its process and port."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        with log.open("w") as out, subprocess.Popen([sys.executable, *arguments], stdout=out, stderr=out) as process:
            try:
                while not (found := re.search(r"127\.0\.0\.1:(\d+)/", log.read_text())):
                    if process.poll() is not None:
                        sys.exit(log.read_text())
                    time.sleep(0.1)
                yield psutil.Process(process.pid), int(found[1])
            finally:
                process.terminate()


def serving(path):
    return running("-m", "goeswith", "serve", path, "--port", "0")


def get(target):
    return f"GET {target} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode()


def post(target, body):
    return f"POST {target} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


async def load(port, requests, clients, seconds):
    """Keep ``clients`` connections busy. Returns the seconds that each answer took, and how many requests failed."""
    times, failures, deadline = [], 0, time.perf_counter() + seconds

    async def client():
        nonlocal failures
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (start := time.perf_counter()) < deadline:
            writer.write(next(requests))
            head = await reader.readuntil(b"\r\n\r\n")  # a dropped connection ends the benchmark
            await reader.readexactly(int(head.partition(b"content-length: ")[2].partition(b"\r")[0]))
            times.append(time.perf_counter() - start)
            failures += not head.startswith(b"HTTP/1.1 200")
        writer.close()

    async with asyncio.timeout(seconds + 60):
        await asyncio.gather(*(client() for _ in range(clients)))
    return np.array(times), failures


def run(work):
    import uvloop

    return uvloop.run(work)


def p99(times):
    return float(np.quantile(times, 0.99) * 1e3)


def measure(port, requests):
    run(load(port, requests, CLIENTS, SECONDS / 2))
    alone, failed_alone = run(load(port, requests, 1, SECONDS / 2))
    together, failed = run(load(port, requests, CLIENTS, SECONDS))
    return {
        "p99 ms, 1 client": p99(alone),
        "a second, 32 clients": len(together) / SECONDS,
        "failed": failed_alone + failed,
    }


def workloads(model):
    """Endless streams of requests. An unknown item that is never given twice makes each one new to the server."""
    random = np.random.default_rng(0)
    users, items = random.permutation(model.users.labels.to_list()).tolist(), model.items.labels.to_list()
    shares = model.popularity.astype(float) / model.popularity.sum(dtype=float)
    baskets = ["&".join(f"items={item}" for item in basket) for basket in random.choice(items, (5_000, 3), p=shares)]
    return {
        "/recommend, users come back": itertools.cycle([get(f"/recommend?user={user}") for user in users]),
        "/recommend, all new": (
            get(f"/recommend?user={user}&exclude=x{n}") for n, user in enumerate(itertools.cycle(users))
        ),
        "/complete, all new": (
            get(f"/complete?{basket}&items=x{n}") for n, basket in enumerate(itertools.cycle(baskets))
        ),
    }


async def beside_batches(port, model, requests):
    users = ",".join(f'"{user}"' for user in model.users.labels.head(1_000))
    batches = itertools.repeat(post("/recommend", f'{{"k":100,"users":[{users}]}}'))
    (times, failed), (_, failed_batches) = await asyncio.gather(
        load(port, requests, 1, SECONDS), load(port, batches, 1, SECONDS)
    )
    return {"p99 ms, 1 client": p99(times), "failed": failed + failed_batches}


def speed(models, path):
    with running("-c", EMPTY_SERVER) as (_, port):
        empty = measure(port, itertools.repeat(get("/empty")))
    rows = [{"model": "none", "request": "empty FastAPI route", **empty, "share of empty": 1.0}]
    for model in models:
        model.save(path)
        name, streams = type(model).__name__, workloads(model)
        with serving(path) as (_, port):
            for request, stream in streams.items():
                figures = measure(port, stream)
                share = figures["a second, 32 clients"] / empty["a second, 32 clients"]
                rows.append({"model": name, "request": request, **figures, "share of empty": share})
            figures = run(beside_batches(port, model, streams["/recommend, all new"]))
            rows.append({"model": name, "request": "/recommend, all new, beside the largest batches", **figures})
    print_table("Serving (targets: p99 at most 5 ms; at least 0.7 of the empty route)", rows)


def soak(models, path):
    """Load without a pause, while the file is replaced by each model in turn."""
    requests = itertools.chain.from_iterable(zip(*workloads(models[0]).values(), strict=True))
    upcoming, rows = itertools.cycle(models), []

    async def period(process, port, seconds):
        work, sizes = asyncio.ensure_future(load(port, requests, CLIENTS, seconds)), []
        while not work.done():
            await asyncio.to_thread(next(upcoming).save, path)
            await asyncio.wait([work], timeout=SWAP_SECONDS)
            sizes.append(process.memory_info().rss / 1e6)
        times, failed = work.result()
        return {"requests": len(times), "failed": failed, "swaps": len(sizes), "most MB": max(sizes)}

    models[0].save(path)
    with serving(path) as (process, port):
        for fifth in range(1, 6):
            rows.append({"until second": fifth * SOAK_SECONDS // 5, **run(period(process, port, SOAK_SECONDS / 5))})
    print_table("Soak with model swaps (targets: none failed; flat memory)", rows)


def main():
    data = gw.datasets.films(users=100) if QUICK else gw.read(real_data() / "ml-1m" / "train.csv.gz")
    if QUICK:
        data = gw.read({"user": data.column("user"), "item": data.column("item")})
    kinds = [gw.ItemKNN(), gw.EASE()] if QUICK else [gw.ItemKNN(), gw.EASE(), gw.ALS(), gw.Auto(seconds=10)]
    models = [model.fit(data) for model in kinds]
    with tempfile.TemporaryDirectory() as folder:
        speed(models, Path(folder, "model.gw"))
        if FULL:
            soak(models, Path(folder, "model.gw"))


if __name__ == "__main__":
    main()
