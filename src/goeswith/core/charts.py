"""The look that every plot shares."""

from typing import Any

BLUE, ORANGE, GREEN, GREY, INK = "#2b6cb0", "#dd6b20", "#2f855a", "#a0aec0", "#1a202c"
PALETTE = [BLUE, ORANGE, GREEN, "#805ad5", "#d53f8c", "#319795", "#b7791f", "#718096"]


def styled(chart: Any) -> Any:
    """Finish a whole Altair chart. It then shows in a notebook, and ``.save("plot.png")`` writes it."""
    return (
        chart.configure(font="Helvetica, Arial, sans-serif", background="white")
        .configure_view(stroke=None)
        .configure_axis(gridColor="#edf2f7", domainColor=GREY, tickColor=GREY, titleFontWeight="normal", titleColor=INK)
        .configure_title(anchor="start", color=INK, fontSize=14)
        .configure_mark(color=BLUE)
        .configure_range(category=PALETTE)
    )
