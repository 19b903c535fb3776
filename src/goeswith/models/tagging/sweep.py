"""Precision, recall and F1 at every threshold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.charts import GREY, INK, styled
from goeswith.core.errors import InputError
from goeswith.core.fork import fork_safe
from goeswith.core.jit import kernel
from goeswith.core.progress import note
from goeswith.data.corpus import as_scores, as_tags
from goeswith.data.links import alike

_PLOTTED_POINTS = 500


@dataclass(frozen=True, repr=False, eq=False)
class Sweep:
    """What `threshold_sweep` finds. Every figure but ``max_recall`` and ``prevalence`` is read from ``curve``."""

    curve: pl.DataFrame
    """``threshold`` (ascending), ``precision`` (1 where nothing is predicted), ``recall``, ``f1``, ``predicted`` and
    ``correct``."""
    best_f1: float
    best_threshold: float
    """The lowest threshold with the best F1."""
    average_precision: float
    """The precision at each threshold, weighted by the recall that it adds."""
    pr_auc: float
    """The trapezoid area under the curve, which ends at the recall of its lowest threshold."""
    max_recall: float
    """The ceiling on recall: the share of the true tags that have any score."""
    prevalence: float
    """The precision of guessing: the true tags, as a share of all pairs of a document and a tag."""

    def __repr__(self) -> str:
        return (
            f"<Sweep: best F1 {self.best_f1:.3f} above {self.best_threshold:.4g}, average precision "
            f"{self.average_precision:.3f}, PR-AUC {self.pr_auc:.3f}, recall at most {self.max_recall:.3f}>"
        )

    @classmethod
    def of(
        cls, scores: np.ndarray, hits: np.ndarray, n_true: int, thresholds: np.ndarray | None = None, n_pairs: int = 0
    ) -> "Sweep":
        """Sweep ``scores``, of which ``hits`` picks out the right ones, when ``n_true`` of ``n_pairs`` are right."""
        ascending, right = np.sort(scores), np.sort(scores[hits])
        if thresholds is None:
            ends = np.flatnonzero(np.diff(ascending, append=np.inf))
            floor = min(0.0, np.nextafter(ascending[0], -np.inf)) if len(scores) else 0.0
            thresholds, passed_over = np.r_[floor, ascending[ends]], np.r_[0, ends + 1]
        else:
            passed_over = np.searchsorted(ascending, thresholds, side="right")
        predicted = len(scores) - passed_over
        # A right score is lost at the first threshold that reaches it.
        correct = len(right) - np.bincount(np.searchsorted(thresholds, right), minlength=len(thresholds)).cumsum()
        correct = correct[: len(thresholds)]
        precision = np.divide(correct, predicted, out=np.ones(len(correct)), where=predicted > 0)
        recall, f1 = correct / n_true, 2 * correct / (predicted + n_true)
        curve = pl.DataFrame(
            {
                "threshold": thresholds,
                "precision": precision,
                "recall": recall,
                "f1": f1,
                "predicted": predicted,
                "correct": correct,
            }
        )
        best = int(f1.argmax())
        return cls(
            curve,
            best_f1=float(f1[best]),
            best_threshold=float(thresholds[best]),
            average_precision=float((precision * np.abs(np.diff(recall, append=0))).sum()),
            pr_auc=float(abs(np.trapezoid(precision, recall))),
            max_recall=len(right) / n_true,
            prevalence=n_true / n_pairs if n_pairs else np.nan,
        )

    def plot(self) -> Any:
        """The precision-recall curve as an Altair chart, with the best F1 and chance marked."""
        return plot_curves({"scores": self})


def threshold_sweep(scores: Any, truth: Any, thresholds: Any = None) -> Sweep:
    """Micro precision, recall and F1 at every threshold, or at the given ``thresholds``. See `Sweep` for the result.

    A tag is predicted where its score is *above* the threshold. ``scores`` is a table of ``doc``, ``tag``, ``score``,
    or JSON: ``[[doc, {tag: score}], ...]`` or ``{doc: {tag: score}}``. ``truth`` is a `Dataset` of documents and their
    tags, or JSON: ``{doc: [tag, ...]}``. A true tag with no score is missed, and any other scored tag is wrong, so give
    both for the same documents.

    >>> import goeswith as gw
    >>> sweep = gw.threshold_sweep({"a": {"Mice": 0.5, "Liver": 0.3, "Rats": 0.2}}, {"a": ["Mice", "Liver", "Bile"]})
    >>> sweep.best_f1, sweep.best_threshold, round(sweep.max_recall, 2)
    (0.8, 0.2, 0.67)
    """
    scores, truth, grid = as_scores(scores), as_tags(truth), None if thresholds is None else _grid(thresholds)
    if not len(truth):
        raise InputError("truth has no tags, so no score can be right. Give the documents' true tags.")
    docs, true_docs = _hashes(scores["doc"], truth.ids("basket").labels)
    tags, true_tags = _hashes(scores["tag"], truth.ids("item").labels)
    # A pair is known by a hash of 64 bits, because joining the ids as text would take longer than all the rest.
    mixer = np.uint64(0x9E3779B97F4A7C15)
    pairs, true_pairs = docs * mixer + tags, true_docs[truth.column("basket")] * mixer + true_tags[truth.column("item")]
    first = _first_places(pairs, true_pairs)
    if len(repeats := np.flatnonzero(first[: len(pairs)] != np.arange(len(pairs), dtype=np.int32))):
        doc, tag, _ = scores.row(int(repeats[0]))
        raise InputError(f"The tag {tag!r} has two scores for the document {doc!r}. Keep one.")
    hits = first[len(pairs) :]
    scored_docs = np.r_[docs[:1], docs[1:][docs[1:] != docs[:-1]]]
    n_docs, n_tags = _count_distinct(true_docs, scored_docs), _count_distinct(true_tags, tags)
    if n_docs > truth.n_baskets:
        note(f"{n_docs - truth.n_baskets:,} scored documents have no true tags, so all their tags count as wrong.")
    return Sweep.of(scores["score"].to_numpy(), hits[hits < len(pairs)], len(truth), grid, n_docs * n_tags)


@fork_safe
def plot_curves(sweeps: Mapping[str, Sweep]) -> Any:
    """Precision against recall for each named sweep. A dot marks the best F1, and a dashed line chance."""
    import altair as alt

    lines, dots = [], []
    for name, sweep in sweeps.items():
        curve = sweep.curve.filter(pl.col("predicted") > 0).with_columns(model=pl.lit(name))
        lines += curve.filter((pl.col("recall") * _PLOTTED_POINTS).floor().is_first_distinct()).to_dicts()
        best = curve.filter(threshold=sweep.best_threshold)
        dots += best.with_columns(label=pl.lit(f"F1 {sweep.best_f1:.3f}")).to_dicts()
    chance = min(sweep.prevalence for sweep in sweeps.values())
    unit = alt.Scale(domain=[0, 1])
    x, y = alt.X("recall:Q", title="Recall", scale=unit), alt.Y("precision:Q", title="Precision", scale=unit)
    legend = alt.Legend(title=None, orient="top") if len(sweeps) > 1 else None
    color = alt.Color("model:N", sort=list(sweeps), legend=legend)
    marks = alt.Chart(alt.Data(values=dots)).encode(x, y, tooltip=["threshold:Q", "precision:Q", "recall:Q"])
    floor = alt.Chart(alt.Data(values=[{"precision": chance, "label": f"chance {chance:.2g}"}])).encode(y)
    layers = alt.layer(
        floor.mark_rule(color=GREY, strokeDash=[4, 4]),
        floor.mark_text(align="left", x=6, dy=-8, color=INK).encode(text="label:N"),
        alt.Chart(alt.Data(values=lines)).mark_line().encode(x, y, color, order="threshold:Q"),
        marks.mark_circle(size=70, opacity=1).encode(color),
        marks.mark_text(align="right", dx=-6, dy=10, color=INK).encode(text="label:N"),
    )
    return styled(layers.properties(title="Precision and recall at every threshold", width=420, height=320))


def _grid(thresholds: Any) -> np.ndarray:
    try:
        grid = np.unique(np.fromiter(thresholds, np.float64))
    except (TypeError, ValueError):
        grid = np.empty(0)
    if not len(grid) or np.isnan(grid).any():
        raise InputError(f"thresholds must be a list of numbers, such as [0.1, 0.2], not {thresholds!r}.")
    return grid


def _hashes(scored: pl.Series, true: pl.Series) -> list[np.ndarray]:
    return np.split(pl.concat(alike(scored, true)).hash().to_numpy(writable=True), [len(scored)])


def _first_places(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each of the hashes in both arrays, the place where it first stands, counted through both."""
    keys = np.concatenate([first, second])
    places, table = np.empty(len(keys), np.int32), np.full(2 << len(keys).bit_length(), -1, np.int32)
    _probe(keys, table, places)
    return places


def _count_distinct(first: np.ndarray, second: np.ndarray) -> int:
    places = _first_places(first, second)
    return int(np.count_nonzero(places == np.arange(len(places), dtype=np.int32)))


@kernel
def _probe(keys: np.ndarray, table: np.ndarray, places: np.ndarray) -> None:
    """Linear probing in ``table``, which holds places in ``keys`` and has a power of two of slots."""
    mask = np.uint64(len(table) - 1)
    for place in range(len(keys)):
        slot = (keys[place] >> np.uint64(24)) & mask
        while table[slot] >= 0 and keys[np.uint32(table[slot])] != keys[place]:
            slot = (slot + np.uint64(1)) & mask
        if table[slot] < 0:
            table[slot] = place
        places[place] = table[slot]
