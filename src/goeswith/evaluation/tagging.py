"""Comparing taggers on documents whose tags they have not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import InputError, check_choice, check_count
from goeswith.core.fork import fork_safe
from goeswith.core.progress import note
from goeswith.data.by_document import ids_of
from goeswith.data.corpus import as_tags, as_texts
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN, id_list
from goeswith.data.links import Links, as_links
from goeswith.data.splits import split
from goeswith.models.tagging.base import Tagger
from goeswith.models.tagging.learned import LinkTagger
from goeswith.models.tagging.neighbor import CommonTagger, NeighborTagger
from goeswith.models.tagging.sweep import Sweep, plot_curves

# The least and the most tagged references of the documents in each group.
_GROUPS = {"all": (0, np.inf), "0": (0, 0), "1-2": (1, 2), "3-9": (3, 9), "10+": (10, np.inf)}


@dataclass(frozen=True, eq=False, repr=False)
class TaggerEvaluation:
    """What `evaluate_taggers` finds."""

    table: pl.DataFrame
    """A row for each ``model`` and group of tagged ``references``: ``documents``, ``micro_f1``, ``macro_f1``,
    ``precision_at_k`` and ``average_precision``."""
    sweeps: Mapping[str, Sweep]
    """Each model's curve on all the held-out documents. Its best F1 is hindsight, and the table's is not."""

    def __repr__(self) -> str:
        with pl.Config(tbl_rows=-1, tbl_width_chars=120, float_precision=3):
            return repr(self.table)

    def plot(self) -> Any:
        """The models' precision-recall curves, as an Altair chart."""
        return plot_curves(self.sweeps)


@fork_safe
def evaluate_taggers(
    tags: Any,
    links: Any,
    texts: Any = None,
    *,
    taggers: Tagger | Sequence[Tagger] | None = None,
    by: str = "random",
    test: Any = 0.2,
    k: int = 5,
    seed: int = 0,
) -> TaggerEvaluation:
    """Hold out some tagged documents, fit on the rest, and measure how well the held-out tags are found.

    Copies of ``taggers`` (a `LinkTagger` unless given) stand beside `NeighborTagger` and `CommonTagger`. ``test`` is a
    share or a number of the documents, a list of them, or with ``by="time"`` the first date to hold out.

    - ``by="random"`` hides the documents' tags, and leaves them in the graph.
    - ``by="time"`` holds out the newest. They are taken out of the graph, and tagged as new documents would be, from
      their own references and text.

    F1 is measured at the threshold that each tagger fitted in training. Macro-F1 is the mean over the tags that are
    true or suggested in the group. Precision at ``k`` divides by ``k``, however few tags were offered.

    >>> import goeswith as gw
    >>> papers = gw.datasets.citations(400)
    >>> table = gw.evaluate_taggers(papers.tags, papers.links, by="time").table
    >>> table.filter(references="all")["model"].to_list()
    ['LinkTagger', 'NeighborTagger', 'CommonTagger']
    """
    tags, links, texts, k = as_tags(tags), as_links(links), as_texts(texts), check_count("k", k)
    models = _models(LinkTagger(seed=seed) if taggers is None else taggers)
    train, truth = _split(tags, check_choice("by", by, ("random", "time")), test, seed)
    docs = truth.ids("basket").labels
    known_links, known_texts, news = links, texts, {}
    if by == "time":
        known_links, new_links = _links_apart(links, truth)
        new = pl.Series(truth.ids("basket").codes(texts["doc"]) != UNKNOWN)
        known_texts, news = texts.filter(~new), {"links": new_links, "texts": texts.filter(new)}
    references = _tagged_references(links, train, docs)
    rows = []
    sweeps: dict[str, Sweep] = {}
    for name, model in models.items():
        model.fit(train, known_links, known_texts)
        scores = model.scores(docs, news.get("links"), news.get("texts") if model.reads_texts else None)
        marked = _Marked(scores, truth, tags, model.threshold, k)
        for label, (least, most) in _GROUPS.items():
            if (members := (references >= least) & (references <= most)).any():
                measures, sweep = marked.measure(members)
                rows.append({"model": name, "references": label, "documents": int(members.sum()), **measures})
                sweeps.setdefault(name, sweep)
    return TaggerEvaluation(pl.DataFrame(rows), sweeps)


class _Marked:
    """One tagger's scores, which come best first for each document, marked right or wrong."""

    def __init__(self, scores: pl.DataFrame, truth: Dataset, tags: Dataset, threshold: float, k: int) -> None:
        self.k, self.n_tags = k, tags.n_items
        self.true_docs = truth.column("basket")
        self.true_tags = tags.ids("item").codes(truth.ids("item").labels)[truth.column("item")]
        self.docs, self.tags = truth.ids("basket").codes(scores["doc"]), tags.ids("item").codes(scores["tag"])
        self.scores = scores["score"].to_numpy()
        width = np.int64(self.n_tags)
        self.right = np.isin(self.docs * width + self.tags, self.true_docs * width + self.true_tags, kind="sort")
        self.suggested = self.scores > threshold
        self.leading = np.arange(len(scores)) - np.searchsorted(self.docs, self.docs) < k

    def measure(self, members: np.ndarray) -> tuple[dict[str, float], Sweep]:
        """The measures on the documents where ``members`` is true."""
        scored, n_docs = members[self.docs], int(members.sum())
        true, suggested, correct = (
            np.bincount(tags, minlength=self.n_tags)
            for tags in (
                self.true_tags[members[self.true_docs]],
                self.tags[scored & self.suggested],
                self.tags[scored & self.suggested & self.right],
            )
        )
        either = true + suggested
        sweep = Sweep.of(self.scores[scored], self.right[scored], int(true.sum()), n_pairs=n_docs * self.n_tags)
        return {
            "micro_f1": float(2 * correct.sum() / either.sum()),
            "macro_f1": float(np.mean(2 * correct[either > 0] / either[either > 0])),
            "precision_at_k": float((scored & self.leading & self.right).sum() / (self.k * n_docs)),
            "average_precision": sweep.average_precision,
        }, sweep


def _models(taggers: Any) -> dict[str, Tagger]:
    given = list(id_list(taggers))
    if wrong := [model for model in given if not isinstance(model, Tagger)]:
        raise InputError(f"taggers must be such as gw.LinkTagger(), not {wrong[0]!r}.")
    return {repr(model).removesuffix("()"): model.clone() for model in (*given, NeighborTagger(), CommonTagger())}


def _split(tags: Dataset, by: str, test: Any, seed: int) -> tuple[Dataset, Dataset]:
    if by == "time" and not tags.has("time"):
        raise InputError("To hold out the newest documents, give their dates: a column date beside the tags or texts.")
    if id_list(test) is not test:
        return split(tags, by="time" if by == "time" else "basket", test=test, seed=seed)
    codes = tags.ids("basket").codes(ids_of(test) if not isinstance(test, pl.Series) else test)
    if untagged := int((codes == UNKNOWN).sum()):
        note(f"{untagged:,} of the test documents have no tags, and are left out.")
    held = np.isin(tags.column("basket"), codes)
    if held.all() or not held.any():
        raise InputError(f"test names {'all' if held.any() else 'none'} of the tagged documents. It must name some.")
    return tags.take(~held), tags.take(held)


def _links_apart(links: Links, held: Dataset) -> tuple[Links, Links]:
    """The links that touch no held-out document, and those from a held-out one to another document."""
    new = held.ids("basket").codes(links.ids.labels) != UNKNOWN
    from_new, to_new = new[links.matrix.entry_rows()], new[links.matrix.columns]
    known, own = (links.matrix.keeping(kept & ~to_new) for kept in (~from_new, from_new))
    return replace(links, matrix=known), replace(links, matrix=own, directed=True)


def _tagged_references(links: Links, train: Dataset, docs: pl.Series) -> np.ndarray:
    """How many training documents each of ``docs`` links to."""
    tagged = train.ids("basket").codes(links.ids.labels) != UNKNOWN
    counts = links.matrix.keeping(tagged[links.matrix.columns]).row_sizes()
    return np.append(counts, 0)[links.ids.codes(docs)]
