"""The report: one HTML file that a shop's owner can read, act on and send to others."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from goeswith.core.charts import styled
from goeswith.core.errors import InputError
from goeswith.core.files import PathLike, check_output, replacing
from goeswith.core.fork import fork_safe
from goeswith.core.progress import note
from goeswith.data.dataset import Dataset
from goeswith.data.reading import as_dataset
from goeswith.mining.discovery import Discovery, investigate
from goeswith.mining.plots import named_rules, network
from goeswith.reporting.extras import extras
from goeswith.reporting.pictures import confidence_plot, svg
from goeswith.reporting.together import bought_together
from goeswith.reporting.wording import Words, counted, day, percent, roughly, shortened

_IN_NETWORK = 30


@fork_safe
def report(data: Any, path: PathLike = "report.html", *, seed: int = 0, min_rating: float | None = None) -> Path:
    """Write what `discover` finds as one HTML page, and return its path.

    The page opens with the findings in plain sentences. It goes on to a searchable list of partners for each item, a
    network, earlier against later confidence, and what was read and dropped. Where the data has users, ratings or
    categories, it also compares recommenders, rating models or categories. It is under 5 MB, loads nothing from the
    network, and names no user and no basket.

    >>> import goeswith as gw, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gw.report([["tea", "pot"], ["coffee", "mug"]] * 50, f"{folder}/report.html").name
    'report.html'
    """
    check_page_output(path)
    data = as_dataset(data)
    write_page(data, investigate(data, seed=seed, min_rating=min_rating), path, seed)
    return Path(path).expanduser()


def check_page_output(path: PathLike, inputs: list[Path] | None = None) -> None:
    """Refuse a ``path`` that the page cannot be written to. Call this before long work."""
    check_output(path, inputs or ())
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write {path}: a report is a web page. Give a name that ends in .html.")


def write_page(data: Dataset, discovery: Discovery, path: PathLike, seed: int = 0) -> None:
    """Write the page about a `Discovery` in ``data``."""
    for sentence in discovery.remarks():
        note(sentence)
    words, studied = Words.of(discovery), discovery.data
    findings = named_rules(discovery.findings, studied)
    page = _template().render(
        data=data,
        discovery=discovery,
        words=words,
        cross_sells=_grouped(findings, "cross-sell"),
        variants=_grouped(findings, "variant"),
        leads=named_rules(discovery.leads, studied),
        dates=_dates(discovery),
        together=bought_together(discovery),
        network=findings and svg(styled(network(findings[:_IN_NETWORK]))),
        confidence=discovery.later.antecedent_count.any() and svg(confidence_plot(discovery, words)),
        **extras(data, discovery, seed),
    )
    with replacing(path, data.origin.files) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"counted": counted, "percent": percent, "roughly": roughly, "shortened": shortened}
    environment.filters["number"] = "{:,.0f}".format
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html")


def _grouped(findings: list[dict[str, Any]], kind: str) -> list[list[dict[str, Any]]]:
    """The findings of one kind, those about one cluster of products together, and the best first."""
    groups: dict[int, list[dict[str, Any]]] = {}
    for finding in findings:
        if finding["kind"] == kind:
            groups.setdefault(finding["group"], []).append(finding)
    return list(groups.values())


def _dates(discovery: Discovery) -> dict[str, str]:
    """The first and last days of the data, and the first of the held-out baskets."""
    if not discovery.by_time:
        return {}
    times = discovery.data.column("time")
    dates = {"first": day(np.nanmin(times)), "last": day(np.nanmax(times))}
    later = times[discovery.held_out[discovery.data.column("basket")]]
    if discovery.data.has("basket") and len(later):
        dates["cut"] = day(np.nanmin(later))
    return dates
