"""The application, called in this process."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
from fastapi.testclient import TestClient

import goeswith as gw
from goeswith.serving import messages, served, server
from goeswith.serving.access import Access
from goeswith.serving.service import Service

FOLDER = Path(__file__).parents[1] / "models" / "format_1"
MODELS = sorted(path.stem for path in FOLDER.glob("*.gw"))
TAGGERS = ["LinkTagger", "NeighborTagger"]


@contextmanager
def client_of(path, host="127.0.0.1", token=None):
    with TestClient(Service(path, Access(host, token)), base_url="http://127.0.0.1") as client:
        yield client


@pytest.fixture(scope="module")
def client(rater_file):
    with client_of(rater_file) as client:
        yield client


def plain(lines):
    return [{field: value for field, value in line.items() if field != "name"} for line in lines]


@pytest.mark.parametrize("name", [name for name in MODELS if name not in TAGGERS])
def test_every_model_gives_the_librarys_answers(name):
    model = gw.load(FOLDER / f"{name}.gw")
    user, (first, second, *others) = model.users.labels[-1], model.items.labels
    with client_of(FOLDER / f"{name}.gw") as client:

        def get(path, **query):
            return client.get(path, params=query).raise_for_status().json()

        def post(path, **body):
            return client.post(path, json=body).raise_for_status().json()["results"]

        for options in ({}, {"k": 3, "repeats": True}, {"among": others[:9], "exclude": others[:1]}):
            for asker in (user, "stranger"):
                expected = model.recommend([asker], **options).drop("user").to_dicts()
                assert plain(get("/recommend", user=asker, **options)["items"]) == expected
            completed = get("/complete", items=[first, second, "?"], **options)
            assert plain(completed["items"]) == model.complete([first, second], **options).to_dicts()
            assert completed["unknown"] == ["?"]
        similar = get("/similar", item=first)
        assert plain(similar["items"]) == model.similar(first).to_dicts()
        names = dict(zip(model.items.labels, model.item_names(), strict=True))
        assert all(line["name"] == names[line["item"]] for line in similar["items"])
        reasons = get("/explain", item=first, user=user)
        assert plain(reasons["reasons"]) == model.explain(first, user=user).to_dicts()

        lists = post("/recommend", users=[user, "stranger", user], k=2)
        expected = model.recommend([user, "stranger", user], k=2).drop("user").to_dicts()
        assert [plain(each["items"]) for each in lists] == [expected[:2], expected[2:4], expected[4:]]
        baskets = [[first], {first: 1, second: 5}]
        lists = post("/complete", baskets=baskets, among=[first, second])
        assert [[line["item"] for line in each["items"]] for each in lists] == [[second], []]
        assert post("/similar", items=[first]) == [similar]
        assert post("/explain", questions=[{"item": first, "user": user}]) == [reasons]
        assert post("/recommend", users=[]) == []

        offered = client.get("/openapi.json").json()["paths"]
        assert ("/predict" in offered, "/suggest" in offered) == (hasattr(model, "predict"), False)
        if hasattr(model, "predict"):
            pairs = [{"user": user, "item": first}, {"user": user, "item": "?"}]
            expected = model.predict(pl.DataFrame(pairs), level=0.5).drop("user", "item").to_dicts()
            assert post("/predict", pairs=pairs, level=0.5) == expected
            assert get("/predict", **pairs[0], level=0.5) == expected[0]
        else:
            assert client.get("/predict").status_code == 404


@pytest.mark.parametrize("name", TAGGERS)
def test_every_tagger_gives_the_librarys_answers(name):
    tagger = gw.load(FOLDER / f"{name}.gw")
    cited = tagger.docs.labels.head(8).to_list()
    expected = tagger.suggest(["new"], {"new": cited}, support=2).drop("doc").to_dicts()
    assert expected
    with client_of(FOLDER / f"{name}.gw") as client:
        assert plain(client.get("/suggest", params={"links": cited, "support": 2}).json()["tags"]) == expected
        bare, citing = client.post("/suggest", json={"docs": [{}, {"links": cited}], "support": 2}).json()["results"]
        assert plain(citing["tags"]) == expected
        assert plain(bare["tags"]) == tagger.suggest(["new"], support=2).drop("doc").to_dicts()
        assert "offers /suggest" in client.get("/recommend?user=1").json()["detail"]


@pytest.mark.parametrize(
    ("target", "body", "status", "field"),
    [
        ("/recommend", None, 422, "user"),
        ("/recommend?user=1&k=0", None, 422, "k"),
        ("/recommend?user=1&k=1001", None, 422, "k"),
        ("/recommend?user=1&user=2", None, 422, "user"),
        ("/recommend?usr=1", None, 422, "usr"),
        ("/recommend?user=" + "1" * messages.MOST_QUERY_BYTES, None, 414, "query"),
        ("/explain?item=x", None, 422, "user"),
        ("/explain?item=x&user=1", None, 404, "item"),
        ("/suggest?doc=1", None, 404, "path"),
        ("/recommend", "{", 422, "body"),
        ("/recommend", "[" * 100_000, 422, "body"),
        ("/recommend", b"\xff", 422, "body"),
        ("/recommend?k=3", '{"users": []}', 422, "query"),
        ("/recommend", '{"users": [1, null]}', 422, "users.1"),
        ("/recommend", f'{{"users": {[1] * (messages.MOST_BATCH + 1)}}}', 422, "users"),
        ("/recommend", " " * (messages.MOST_BODY_BYTES + 1), 413, "body"),
        ("/recommend", iter([b" " * messages.MOST_BODY_BYTES, b" "]), 413, "body"),
        ("/complete", '{"baskets": [{"a": NaN}]}', 422, "baskets.0"),
        ("/predict", '{"pairs": [{"user": 1}]}', 422, "pairs.0.item"),
        ("/items", "{}", 405, "method"),
    ],
    ids=lambda value: str(value)[:30] if isinstance(value, str | int) else "",
)
def test_a_bad_request_is_refused_by_field(client, target, body, status, field):
    response = client.request("GET" if body is None else "POST", target, content=body)
    assert (response.status_code, response.json()["field"]) == (status, field)


def test_only_loopback_names_are_answered_on_loopback(client):
    for host in ("localhost:8000", "127.0.0.1", "[::1]:80"):
        assert client.get("/health", headers={"host": host}).status_code == 200
    for host in ("shop.example", "127.0.0.1.shop.example", "localhost:80@shop.example", ""):
        assert client.get("/health", headers={"host": host}).json()["field"] == "Host"


def test_another_address_needs_a_token(run, rater_file, monkeypatch):
    monkeypatch.delenv("GOESWITH_TOKEN", raising=False)
    monkeypatch.setattr(server, "serve", lambda *_: pytest.fail("it would have listened"))
    for options, message in ((["--host", "0.0.0.0"], "needs a bearer token"), (["--token", ""], "token must be")):
        result = run("serve", rater_file, *options)
        assert (result.status, message in result.err) == (2, True)


def test_the_token_guards_everything_that_tells_of_the_data(rater_file):
    with client_of(rater_file, "0.0.0.0", "sesame") as client:  # no socket is opened
        for path in ("/recommend?user=1", "/items", "/metrics", "/openapi.json"):
            assert client.get(path, headers={"authorization": "Bearer sesame", "host": "shop.example"}).is_success
            for wrong in ("", "Bearer sesam", "Basic sesame"):
                assert client.get(path, headers={"authorization": wrong}).status_code == 401
        assert client.get("/health").json() == {"status": "ok"}


def test_logs_and_metrics_hold_nothing_from_a_request(rater_file, caplog, monkeypatch):
    with client_of(rater_file) as client:
        client.get("/recommend?user=ada")
        client.request("ADA", "/ada")
        monkeypatch.setattr(gw.RatingKNN, "explain", lambda _, item, user, items: {}[user])
        failed = client.get("/explain", params={"item": gw.load(rater_file).items.labels[0], "user": "ada"})
        metrics = client.get("/metrics").text
    assert failed.status_code == 500
    assert 'goeswith_requests_total{method="GET",route="/recommend",status="200"} 1.0' in metrics
    ours = "".join(record.getMessage() for record in caplog.records if record.name == "goeswith")
    assert "KeyError" in ours
    assert "ada" not in (metrics + ours + failed.text).lower()


def test_the_model_follows_its_file_and_outlives_damage(rater_file, tmp_path, eventually):
    path = shutil.copy(rater_file, tmp_path / "model.gw")
    with client_of(path) as client:

        def answer():
            return client.get("/recommend?user=1").raise_for_status().json()["items"]

        before = answer()
        path.write_bytes(path.read_bytes()[:-1])
        assert "damaged" in eventually(lambda: client.get("/health").json().get("error"))
        assert (client.get("/health").json()["status"], answer()) == ("degraded", before)
        eventually(lambda: "goeswith_degraded 1.0" in client.get("/metrics").text)
        gw.Popular().fit([[7]]).save(path)
        eventually(lambda: answer() == [{"item": 7, "name": "7", "score": 1, "rank": 1, "source": "popular"}])
        eventually(lambda: client.get("/health").json()["status"] == "ok")
        assert "/predict" not in client.get("/openapi.json").json()["paths"]


def test_small_requests_pass_a_batch_that_is_still_running(client, monkeypatch):
    started, finish, rank = threading.Event(), threading.Event(), gw.RatingKNN.rank

    def held_up(model, histories, *arguments):
        if histories.n_rows > 1:
            started.set()
            assert finish.wait(60)
        return rank(model, histories, *arguments)

    monkeypatch.setattr(gw.RatingKNN, "rank", held_up)
    with ThreadPoolExecutor() as pool:
        batch = pool.submit(client.post, "/recommend", json={"users": list(range(1_000))})
        assert started.wait(60)
        assert client.get("/recommend?user=5").is_success
        assert client.post("/recommend", json={"users": [5]}).is_success
        assert not batch.done()
        finish.set()
        assert len(batch.result().json()["results"]) == 1_000


def test_the_cache_forgets_what_was_asked_longest_ago(rater_file, monkeypatch):
    monkeypatch.setattr(served, "_CACHE_BYTES", 25_000)
    cache = served.Served(gw.load(rater_file))
    for query in (b"a", b"b", b"c"):
        cache.remember("/recommend", query, bytes(10_000))
        cache.recall("/recommend", b"a")
    assert [cache.recall("/recommend", query) is not None for query in (b"a", b"b", b"c")] == [True, False, True]
