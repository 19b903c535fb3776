"""The commands that need no thresholds: demo, report and discover."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from goeswith.cli.options import DEFAULT_READING, Files, Reading, describe
from goeswith.cli.output import Output, check, printable, show
from goeswith.core.progress import note

if TYPE_CHECKING:
    from goeswith.data.dataset import Dataset

Page = Annotated[Path, Parameter(name=["--output", "-o"], help="The .html file to write.")]
Seed = Annotated[int, Parameter(help="Chooses the baskets to hold out, where the data has no dates.")]

_PRINTED_FINDINGS = 3
_TERMINAL_COLUMNS = ("antecedent", "consequent", "test_count", "test_confidence", "adjusted_lift", "kind", "value")


def demo(*, output: Page = Path("demo.html"), baskets: int = 20_000, seed: int = 0) -> None:
    """Write the report of an invented shop.

    Parameters
    ----------
    baskets
        How many orders to invent.
    seed
        Another seed invents other orders.
    """
    from goeswith.data.shop import shop
    from goeswith.reporting.page import check_page_output

    check_page_output(output)
    data = shop(baskets, seed)
    describe(data)
    _report(data, output, seed, None)


def report(
    *files: Files, output: Page = Path("report.html"), seed: Seed = 0, reading: Reading = DEFAULT_READING
) -> None:
    """Write a web page of what goes with what, in plain sentences."""
    from goeswith.reporting.page import check_page_output

    check_page_output(output, reading.inputs(files))
    _report(_read_whole(files, reading), output, seed, reading.min_rating)


def discover(
    *files: Files, top: int = 50, seed: Seed = 0, output: Output = None, reading: Reading = DEFAULT_READING
) -> None:
    """List the rules worth acting on, with no thresholds to guess.

    Parameters
    ----------
    top
        The most findings to list.
    """
    from goeswith.mining import discovery

    check(output, reading.inputs(files))
    data = _read_whole(files, reading)
    findings = discovery.discover(data, top, seed, min_rating=reading.min_rating)
    show(findings if output else findings[_TERMINAL_COLUMNS], output, data, rows=top)


def _read_whole(files: tuple[Path, ...], reading: Reading) -> "Dataset":
    """Discovery applies --min-rating itself, and rating models need the low ratings too."""
    return replace(reading, min_rating=None).read(files)


def _report(data: "Dataset", output: Path, seed: int, min_rating: float | None) -> None:
    from goeswith.mining.discovery import investigate
    from goeswith.mining.plots import named_rules
    from goeswith.reporting.page import write_page
    from goeswith.reporting.wording import Words

    discovery = investigate(data, seed=seed, min_rating=min_rating)
    write_page(data, discovery, output, seed)
    findings = sorted(named_rules(discovery.findings, data), key=lambda rule: rule["kind"] == "variant")
    encoding = sys.stdout.encoding or "utf-8"
    for rule in findings[:_PRINTED_FINDINGS]:
        sentence = printable("".join(Words.of(discovery).sentence(rule)))
        print(sentence.encode(encoding, "backslashreplace").decode(encoding))
    note(f"Wrote {output}. Open it in a browser.")
