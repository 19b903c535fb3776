"""The page's own plots, and turning a chart into SVG to put in the page."""

import re
from typing import Any

import numpy as np
from markupsafe import Markup

from goeswith.core.charts import BLUE, GREY, ORANGE, styled
from goeswith.mining.discovery import Discovery
from goeswith.reporting.wording import Words

_MOST_POINTS = 600
_SIDE = 330
_CALIBRATION_BINS = 10


def svg(chart: Any) -> Markup:
    """A `styled` chart as an element. Vega escapes the labels, and is allowed to fetch nothing."""
    import vl_convert

    drawn = vl_convert.vegalite_to_svg(chart.to_dict(validate=False), allowed_base_urls=[])
    opening, rest = drawn.split(">", 1)
    return Markup(re.sub(r' xmlns(:\w+)?="[^"]*"', "", opening) + ">" + rest)


def confidence_plot(discovery: Discovery, words: Words) -> Any:
    """Earlier against later confidence: the findings, over an even sample of all the rules tested, held or not."""
    import altair as alt

    earlier, later, findings = discovery.earlier, discovery.later, discovery.findings
    seen = np.flatnonzero(later.antecedent_count)
    sample = seen[:: len(seen) // _MOST_POINTS + 1]
    shares = (period.both[sample] / period.antecedent_count[sample] for period in (earlier, later))
    kinds = {"a finding": BLUE, "held": GREY, "did not hold": ORANGE}
    points = [
        *zip(*shares, np.where(discovery.held[sample], "held", "did not hold").tolist(), strict=True),
        *((x, y, "a finding") for x, y in zip(findings["confidence"], findings["test_confidence"], strict=True)),
    ]
    values = [{"x": round(float(x), 3), "y": round(float(y), 3), "kind": kind} for x, y, kind in points]
    is_finding = "datum.kind == 'a finding'"
    dots = (
        alt.Chart({"values": values})
        .mark_circle(aria=False)
        .encode(
            alt.X("x:Q", title=f"Confidence in the {words.earlier} {words.basket}s").axis(format="%", tickCount=5),
            alt.Y("y:Q", title=f"Confidence in the {words.later} {words.basket}s").axis(format="%", tickCount=5),
            alt.Color("kind:N", title=None).scale(domain=list(kinds), range=list(kinds.values())).legend(orient="top"),
            size=alt.condition(is_finding, alt.value(56), alt.value(20)),
            opacity=alt.condition(is_finding, alt.value(0.95), alt.value(0.5)),
        )
    )
    return styled((_diagonal(0, 1) + dots).properties(width=_SIDE, height=_SIDE))


def calibration_plot(predicted: np.ndarray, given: np.ndarray) -> Any:
    """The mean rating given against the mean predicted, for each tenth of the predictions."""
    import altair as alt

    bins = np.array_split(np.argsort(predicted, kind="stable"), min(_CALIBRATION_BINS, len(given)))
    values = [{"x": predicted[rows].mean(), "y": given[rows].mean()} for rows in bins]
    line = (
        alt.Chart({"values": values})
        .mark_line(point=True)
        .encode(
            alt.X("x:Q", title="Predicted rating").scale(zero=False).axis(tickCount=5),
            alt.Y("y:Q", title="Mean rating given").scale(zero=False).axis(tickCount=5),
        )
    )
    return styled((_diagonal(given.min(), given.max()) + line).properties(width=_SIDE, height=_SIDE))


def _diagonal(low: float, high: float) -> Any:
    import altair as alt

    ends = [{"x": float(end), "y": float(end)} for end in (low, high)]
    return alt.Chart({"values": ends}).mark_line(color=GREY, strokeDash=[4, 4], strokeWidth=1).encode(x="x:Q", y="y:Q")
