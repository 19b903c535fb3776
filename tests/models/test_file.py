import hashlib
import io
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest

import goeswith as gw


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.gw"
    gw.Popular().fit(pl.DataFrame({"user": [1, 1, 2], "item": ["007", "7", "7"]})).save(path)
    return path


def rewrite(path, change):
    """Change the members of a model file, and seal it again as a writer would."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, change(name, content))
        archive.comment = bytes(64)
    content = path.read_bytes()[:-64]
    path.write_bytes(content + hashlib.sha256(content).hexdigest().encode())


def test_a_loaded_model_is_the_same_model(path):
    model, before = gw.load(path), path.read_bytes()
    assert model.recommend().select("user", "item").rows() == [(2, "007")]
    model.save(path)
    assert path.read_bytes() == before


def test_damage_to_any_byte_is_noticed(path):
    whole = path.read_bytes()
    flipped = (whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole)))
    for content in (*flipped, *(whole[:size] for size in range(0, len(whole), 97)), whole + b"\n"):
        path.write_bytes(content)
        with pytest.raises(gw.InputError, match="damaged"):
            gw.load(path)


@pytest.mark.parametrize("write", [lambda file: pickle.dump({}, file), lambda file: np.savez(file, a=[1])])
def test_a_foreign_file_is_named_as_such(path, write):
    with path.open("wb") as file:
        write(file)
    with pytest.raises(gw.InputError, match="not a goeswith model file"):
        gw.load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format":1', b'"format":2', "newer goeswith: it has format 2"),
        (b'["Popular"', b'["os.system"', "newer goeswith: .* has no 'os.system'"),
        (b'"objects"', b'"others"', "not a model"),
        (b'{"model":["Popular",{', b'{"model":["Popular",{"colour":1,"shape":2},{},{', "not a model"),
    ],
)
def test_a_newer_or_malformed_file_is_refused(path, old, new, message):
    rewrite(path, lambda _, content: content.replace(old, new))
    with pytest.raises(gw.InputError, match=message):
        gw.load(path)


def test_a_pickled_array_is_never_opened(path):
    np.save(pickled := io.BytesIO(), np.array([{}]), allow_pickle=True)
    rewrite(path, lambda name, content: pickled.getvalue() if name == "0.npy" else content)
    with pytest.raises(gw.InputError, match="allow_pickle=False"):
        gw.load(path)


def test_what_is_not_a_file_is_named(tmp_path):
    for source, message in ((tmp_path / "none", "No such file"), (tmp_path, "not a plain file"), (3, "takes the path")):
        with pytest.raises(gw.InputError, match=message):
            gw.load(source)
    with pytest.raises(gw.InputError, match="not fitted"):
        gw.Popular().save(tmp_path / "model.gw")


def test_a_process_killed_while_saving_leaves_the_old_file_whole(path):
    before = path.read_bytes()
    script = (
        "import os, sys, goeswith as gw, numpy as np; model = gw.load(sys.argv[1]);"
        "np.lib.format.write_array = lambda *_, **__: os.kill(os.getpid(), 9); model.save(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode == -9
    assert path.read_bytes() == before
