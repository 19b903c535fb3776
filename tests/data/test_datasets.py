import hashlib
import threading
import zipfile
from datetime import datetime
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import goeswith as gw
from goeswith.data import datasets

SMALL = {
    "u.data": b"5\t1\t4\t900000000\n6\t2\t3\t900000000\n",
    "u.item": '1|Café, Le (1990)||||0|1|0\n2|"Two|||||\n'.encode("latin-1"),
    "README": b"Terms",
}
COLONS = b"5::1::4::900000000\n6::2::3::900000000\n"
EDITIONS = [
    SMALL,
    {"ratings.dat": COLONS, "movies.dat": '1::Café, Le (1990)::Action\n2::"Two::Drama\n'.encode("latin-1")},
    {"ratings.dat": COLONS, "movies.dat": '1::Café, Le (1990)::Action\n2::"Two::Drama\n'.encode()},
    {
        "ratings.csv": b"userId,movieId,rating,timestamp\r\n5,1,4.0,900000000\r\n6,2,3.0,900000000\r\n",
        "movies.csv": 'movieId,title,genres\r\n1,"Café, Le (1990)",Action\r\n2,"""Two",Drama\r\n'.encode(),
    },
]


@pytest.mark.parametrize("files", EDITIONS)
def test_each_edition_of_movielens(file, tmp_path, files):
    for name, content in files.items():
        file(content, name)
    data = gw.datasets.movielens(tmp_path)
    assert data.rows.row(0) == ("5", "5", "1", 4, datetime(1998, 7, 9, 16), "Café, Le (1990)", "Action")
    assert data.item_names()[1] == '"Two'
    assert len(data.origin.files) == 2


def test_the_published_100k(real_data):
    data = gw.read(real_data / "ml-100k")
    assert (len(data), data.n_users, data.n_items) == (100_000, 943, 1_682)
    assert data.item_names()[data.ids("item").code(543)] == "Misérables, Les (1995)"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """An invented archive on a server on loopback. Gives the archive's path."""
    archive = tmp_path / "ml-100k.zip"
    with zipfile.ZipFile(archive, "w") as packed:
        for name, content in SMALL.items():
            packed.writestr(f"ml-100k/{name}", content)
    digest = f"md5:{hashlib.md5(archive.read_bytes()).hexdigest()}"
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(datasets, "MOVIELENS_ADDRESS", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setitem(datasets.MOVIELENS_EDITIONS, "100k", (digest, *SMALL))
        monkeypatch.setenv("GOESWITH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield archive
        server.shutdown()


def test_a_download_is_cached_and_shows_its_terms(served, capsys):
    assert len(gw.datasets.movielens("100k")) == 2
    assert "Terms of use" in capsys.readouterr().err
    served.unlink()
    assert gw.datasets.movielens("100K").has("name")


def test_a_changed_download_is_refused(served):
    served.write_bytes(served.read_bytes() + b"x")
    with pytest.raises(gw.GoeswithError, match="hash"):
        gw.datasets.movielens("100k")
    assert not any((served.parent / "cache").iterdir())


def test_neither_a_size_nor_movielens(tmp_path):
    with pytest.raises(gw.InputError, match="100k, 1m"):
        gw.datasets.movielens("7k")
    with pytest.raises(gw.InputError, match=r"u\.data"):
        gw.datasets.movielens(tmp_path)
