"""Every example in the README, the docs and examples/ runs, in a folder that holds only the sample's orders.csv."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import goeswith as gw

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\n)?```(python|sh)\n(.*?)```", re.DOTALL)
ENVIRONMENT = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "SPARK_LOCAL_IP": "127.0.0.1"}


def run_in(folder, *command):
    done = subprocess.run(command, cwd=folder, env=os.environ | ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def script_of(page):
    """The page's Python, with its goeswith commands in their places."""
    lines = ["import subprocess"]
    for skipped, language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if not skipped:
            commands = [line for line in code.splitlines() if line.startswith("goeswith ")]
            lines += (
                [code] if language == "python" else [f"subprocess.run({c!r}, shell=True, check=True)" for c in commands]
            )
    return lines


@pytest.mark.manual
@pytest.mark.parametrize("page", [page for page in PAGES if len(script_of(page)) > 1], ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, tmp_path):
    if page.name == "spark.md" and not (importlib.util.find_spec("pyspark") and shutil.which("java")):
        pytest.skip("Spark needs its extra, and Java")
    gw.datasets.shop().rows.write_csv(tmp_path / "orders.csv")
    (tmp_path / "page.py").write_text("\n".join(script_of(page)), encoding="utf-8")
    run_in(tmp_path, sys.executable, "page.py")


@pytest.mark.manual
@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_a_job_runs_on_its_sample(script, tmp_path):
    assert run_in(tmp_path, sys.executable, script)


@pytest.mark.manual
@pytest.mark.parametrize(
    ("script", "source"),
    [("film_recommendations", "ml-100k"), ("rating_baselines", "ml-100k"), ("shop_rules", "online_retail.csv.gz")],
)
def test_a_job_runs_on_real_data(script, source, real_data, tmp_path):
    assert run_in(tmp_path, sys.executable, ROOT / "examples" / f"{script}.py", real_data / source)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target


def test_the_reference_names_every_public_call():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in gw.__all__ if not re.search(rf"`(gw\.)?{name}\b", reference)] == []
