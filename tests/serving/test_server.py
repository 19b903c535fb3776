"""The serve command, as a process on loopback."""

import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

import goeswith as gw

FOLDER = Path(__file__).parents[1] / "models" / "format_1"
TOKEN = "a-token-that-is-long-enough"
# OpenAPI can state neither a limit in bytes nor that /explain needs exactly one of two fields.
SCHEMATHESIS = """
request-timeout = 300
checks.negative_data_rejection.expected-statuses = ["4xx"]
checks.positive_data_acceptance.expected-statuses = ["2xx", "413", "414"]
[[operations]]
include-path = "/explain"
checks.positive_data_acceptance.expected-statuses = ["2xx", "404", "413", "414", "422"]
"""


def client_of(url):
    return httpx.Client(base_url=url, headers={"authorization": f"Bearer {TOKEN}"}, timeout=300, trust_env=False)


@pytest.mark.parametrize("workers", ["1", "2"])
def test_swaps_lose_no_request_and_sigterm_finishes_those_in_hand(workers, server, rater_file, tmp_path, eventually):
    path, done = shutil.copy(rater_file, tmp_path / "model.gw"), threading.Event()
    with server(path, "--workers", workers, "--token", TOKEN) as running, client_of(running.url) as client:

        def load():
            count = 0
            while not done.wait(0.01):
                count += 1
                client.get(f"/recommend?user=ada{count}", headers={"connection": "close"}).raise_for_status()
            return count

        client.get("/health").raise_for_status()
        with ThreadPoolExecutor() as pool:
            loads = [pool.submit(load) for _ in range(2)]
            try:
                for item in ("tea", "mug"):
                    gw.Popular().fit([[item]]).save(path)
                    eventually(lambda item=item: client.get("/complete").json()["items"][0]["item"] == item)
            finally:
                done.set()
        counted = f'route="/recommend",status="200"}} {sum(each.result() for each in loads)}.0'
        eventually(lambda: counted in client.get("/metrics").text)

        body = b'{"users": [1]}'
        head = (
            f"POST /recommend HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\nExpect: 100-continue\r\n"
        )
        with socket.create_connection(("127.0.0.1", httpx.URL(running.url).port), timeout=300) as connection:
            connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode())
            assert b"100 Continue" in connection.recv(1_000)
            running.process.terminate()
            with pytest.raises(subprocess.TimeoutExpired):
                running.process.wait(1)
            connection.sendall(body)
            assert b'{"results":[{"items":' in connection.makefile("rb").read()
        assert running.process.wait(300) == 0
    assert not any(secret in running.log.read_text() for secret in ("ada1", TOKEN, "Traceback"))


def test_a_bad_file_or_a_taken_port_is_one_message(run, tmp_path, rater_file):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("serve", rater_file, "--port", taken.getsockname()[1])
    assert (result.status, "Cannot listen" in result.err) == (2, True)
    result = run("serve", tmp_path / "none.gw", "--port", 0)
    assert (result.status, "Cannot read" in result.err) == (2, True)


@pytest.mark.parametrize("name", ["BayesianMF", "LinkTagger"])
def test_schemathesis_finds_nothing(name, server, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(SCHEMATHESIS)
    with server(FOLDER / f"{name}.gw") as running:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{running.url}/openapi.json"]
        options = ["--max-examples", "15", "--seed", "0", "--phases", "coverage,fuzzing"]
        options += ["--suppress-health-check", "all", "--generation-database", "none"]
        result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
