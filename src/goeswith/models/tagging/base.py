"""What every tagger shares: reading its input, the threshold, the tables of results, and their support."""

from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from goeswith.core.errors import InputError, check_count, check_number
from goeswith.core.fork import fork_safe
from goeswith.core.memory import require
from goeswith.core.progress import note
from goeswith.core.sparse import Sparse
from goeswith.core.threads import run_tasks, spans
from goeswith.data.by_document import ids_of
from goeswith.data.corpus import as_tags, as_texts
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN, Ids, id_list
from goeswith.data.links import alike, as_links
from goeswith.models.base import Model
from goeswith.models.tagging.graph import Graph, News, Query, look_up
from goeswith.models.tagging.sweep import Sweep

DOCS_PER_TASK = 256
_THRESHOLD_DOCS = 20_000
# Two ids of text and a score, and the codes that they are made from.
_BYTES_PER_ROW = 72


class Scored(NamedTuple):
    """The candidates of a `Query`: its row, the tag and a float64 score for each."""

    rows: np.ndarray
    tags: np.ndarray
    scores: np.ndarray
    supporters: Sparse
    """The query's documents by voters, with the weight of their votes."""


class Tagger(Model):
    """A model that suggests tags for documents. A subclass supplies `score`, and `learn` if it has more to fit."""

    graph: Graph
    threshold: float
    """The score above which a tag is suggested: fitted for the best micro-F1, on the training documents alone."""

    seed = 0
    reads_texts = False

    def score(self, query: Query) -> Scored:
        """Score the candidates of some documents, without a look at their own tags. Threads call this side by side."""
        raise NotImplementedError

    def learn(self) -> None:
        """Fit whatever `score` needs beyond ``graph``, and set ``threshold``."""
        graph = self.graph

        def check(span: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
            rows, tags, scores, _ = self.score(graph.query(graph.voters[slice(*span)]))
            return scores, self._carries(np.arange(*span), rows, tags)

        n_docs = min(len(graph.voters), _THRESHOLD_DOCS)
        scores, hits = map(np.concatenate, zip(*run_tasks(check, spans(n_docs, DOCS_PER_TASK)), strict=True))
        self._set_threshold(scores, hits, int(graph.carried.offsets[n_docs]))

    def fit(self, tags: Any, links: Any, texts: Any = None) -> Self:
        """Learn from the documents that have tags.

        ``tags`` is a `Dataset` with a basket for each document, or whatever `read` reads. ``links`` comes from
        `read_links`, and should include the links of untagged documents. ``texts`` is a table of ``doc`` and ``text``,
        or a mapping from one to the other.
        """
        learned = self.clone()._learned(tags, links, texts)
        with self._fitting():
            vars(self).update(learned.state)
        return self

    @property
    def docs(self) -> Ids:
        """Every document that the tagger has seen, with tags or without."""
        self._require_fitted()
        return self.graph.docs

    @property
    def tags(self) -> pl.DataFrame:
        """Every ``tag`` that can be suggested, with its ``name``."""
        self._require_fitted()
        return pl.DataFrame({"tag": self.graph.tags.labels, "name": self.graph.names})

    def scores(self, docs: Any = None, links: Any = None, texts: Any = None) -> pl.DataFrame:
        """Every candidate tag of each document, as ``doc``, ``tag``, ``score``. The arguments are as in `suggest`."""
        return self._answer(docs, links, texts, -np.inf, None, 0)

    def suggest(
        self,
        docs: Any = None,
        links: Any = None,
        texts: Any = None,
        *,
        threshold: float | None = None,
        k: int | None = None,
        support: int = 0,
    ) -> pl.DataFrame:
        """The tags that score above the fitted threshold, as ``doc``, ``tag``, ``score``, each document's best first.

        ``docs`` is an id, several, or a `Dataset` of them. ``None`` is every document that has no tags yet. A document
        with tags is scored as if it had none.

        ``links`` and ``texts`` describe new documents, or add to what is known of old ones, for this call alone. They
        take the forms that `fit` takes, such as ``links={"new": ["paper 1", "paper 2"]}, texts={"new": "A title"}``.

        ``threshold`` replaces the fitted one. ``k`` keeps each document's best ``k``, whatever their scores unless
        ``threshold`` is given too. ``support`` adds ``because``: up to so many documents that vote for the tag.
        """
        self._require_fitted()
        k = None if k is None else check_count("k", k)
        default = self.threshold if k is None else -np.inf
        least = default if threshold is None else check_number("threshold", threshold)
        return self._answer(docs, links, texts, least, k, check_count("support", support, 0))

    @fork_safe
    def explain(self, doc: Any, tag: Any, links: Any = None, texts: Any = None) -> pl.DataFrame:
        """The documents that vote for ``tag`` on ``doc``: ``because``, and ``contribution``, its share of all votes."""
        _, codes, news = self._documents([doc], links, texts)
        if (code := self.graph.tags.code(tag)) == UNKNOWN:
            raise InputError(f"No training document has the tag {tag!r}. The tagger's tags are in .tags.")
        supporters = self.score(self.graph.query(codes, news)).supporters
        _, docs, weights = self._support(supporters, np.zeros(1, np.int64), np.array([code]))
        return pl.DataFrame({"because": self.graph.docs.take(docs), "contribution": weights / supporters.values.sum()})

    @fork_safe
    def _learned(self, tags: Any, links: Any, texts: Any) -> Self:
        tags, links, texts = as_tags(tags), as_links(links), as_texts(texts if self.reads_texts else None)
        if not len(tags):
            raise InputError("No document has a tag, so there is nothing to learn from. Give some tagged documents.")
        self.graph = graph = Graph.build(tags, links, texts, check_count("seed", self.seed, 0))
        docs = tags.ids("basket").labels
        for name, ids in (("links", links.ids.labels), ("texts", texts["doc"])):
            if len(ids) and (graph.voter_of[graph.docs.codes(ids)] == UNKNOWN).all():
                raise InputError(
                    f"The {name} name no tagged document: they have ids such as {ids[0]!r}, and the tags have "
                    f"{docs[0]!r}. Use the same ids in both."
                )
        self.learn()
        return self

    @fork_safe
    def _answer(self, docs: Any, links: Any, texts: Any, least: float, k: int | None, support: int) -> pl.DataFrame:
        labels, codes, news = self._documents(docs, links, texts)
        graph = self.graph

        def work(span: tuple[int, int]) -> tuple[np.ndarray, ...]:
            chunk = np.arange(*span)
            added = None if news is None else News(*(side.take(chunk) for side in news))
            rows, tags, scores, supporters = self.score(graph.query(codes[chunk], added))
            kept = np.flatnonzero(scores > least)
            kept = kept[np.lexsort((tags[kept], -scores[kept], rows[kept]))]
            if k is not None:
                kept = kept[_ranks(rows[kept]) < k]
            found = [chunk[rows[kept]].astype(np.int32), tags[kept], scores[kept]]
            if support:
                owners, because, _ = self._support(supporters, rows[kept], tags[kept])
                best = _ranks(owners) < support
                found += [np.bincount(owners[best], minlength=len(kept)), because[best]]
            return tuple(found)

        first, *others = spans(len(codes), DOCS_PER_TASK) or [(0, 0)]
        parts = [work(first)]
        if others:
            n_rows = len(parts[0][0]) * (len(others) + 1)
            ways_out = "Ask for fewer documents at a time, or use suggest with k."
            require(n_rows * _BYTES_PER_ROW, f"A table of about {n_rows:,} tags", ways_out)
            parts += run_tasks(work, others, "Tagging")
        rows, tags, scores, *reasons = map(np.concatenate, zip(*parts, strict=True))
        columns = {"doc": labels.gather(rows), "tag": graph.tags.take(tags), "score": scores}
        if reasons:
            columns["because"] = _lists(reasons[0], graph.docs.take(reasons[1]))
        return pl.DataFrame(columns)

    def _documents(self, docs: Any, links: Any, texts: Any) -> tuple[pl.Series, np.ndarray, News | None]:
        """The distinct documents asked for, their codes, and what the caller adds to them."""
        self._require_fitted()
        graph = self.graph
        links = None if links is None else as_links(links, graph.directed)
        texts = as_texts(texts)
        if len(texts) and not len(graph.words.columns):
            note(f"This {type(self).__name__} was fitted without texts, so it passes over them.")
        if docs is not None:
            labels = alike(graph.docs.labels[:0], _distinct(docs))[1]
        elif links is None and not len(texts):
            labels = graph.docs.take(graph.untagged())
        else:
            sources = graph.docs.labels[:0] if links is None else links.sources()
            labels = _distinct(pl.concat(alike(graph.docs.labels[:0], sources, texts["doc"])))
        codes = look_up(graph.docs, labels)
        if links is not None or len(texts):
            return labels, codes, graph.news(labels, links, texts)
        if len(unknown := np.flatnonzero(codes == UNKNOWN)):
            first = labels[int(unknown[0])]
            note(f"Nothing is known of {len(unknown):,} of the documents, such as {first!r}. Give their links.")
        return labels, codes, None

    def _support(self, supporters: Sparse, rows: np.ndarray, tags: np.ndarray) -> tuple[np.ndarray, ...]:
        """The votes for each pair of ``rows`` and ``tags``, strongest first: the pair, the document and the weight."""
        graph, asked = self.graph, supporters.take(rows)
        pairs = asked.entry_rows()
        distinct, voters = np.unique(asked.columns, return_inverse=True)
        voting = self._carries(distinct, voters, tags[pairs])
        keys = pairs[voting] * np.int64(len(graph.docs)) + graph.voters[asked.columns[voting]]
        keys, same = np.unique(keys, return_inverse=True)
        weights = np.bincount(same, asked.values[voting]).astype(np.float64)
        pairs, docs = np.divmod(keys, len(graph.docs))
        order = np.lexsort((-weights, pairs))
        return pairs[order], docs[order].astype(np.int32), weights[order]

    def _carries(self, voters: np.ndarray, rows: np.ndarray, tags: np.ndarray) -> np.ndarray:
        """Whether each of ``voters[rows]`` carries its entry in ``tags``."""
        held, n_tags = self.graph.carried.take(voters), np.int64(len(self.graph.tags))
        keys, asked = np.r_[held.entry_rows() * n_tags + held.columns, np.iinfo(np.int64).max], rows * n_tags + tags
        return keys[np.searchsorted(keys, asked)] == asked

    def _set_threshold(self, scores: np.ndarray, hits: np.ndarray, n_true: int) -> None:
        # Any threshold up to the next score gives these documents the same tags. Halfway is safest for others.
        best = Sweep.of(scores, hits, n_true).best_threshold
        above = scores[scores > best]
        self.threshold = float((best + above.min()) / 2) if len(above) else best


def _ranks(groups: np.ndarray) -> np.ndarray:
    """Each entry's place within its run of the ascending ``groups``."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def _lists(sizes: np.ndarray, values: pl.Series) -> pl.Series:
    """Cut ``values`` into lists of the given sizes."""
    owners = (
        pl.DataFrame({"row": np.repeat(np.arange(len(sizes)), sizes), "values": values}).group_by("row").agg("values")
    )
    rows = pl.DataFrame({"row": np.arange(len(sizes))}).join(owners, "row", how="left", maintain_order="left")
    return rows["values"].fill_null([])


def _distinct(docs: Any) -> pl.Series:
    if isinstance(docs, Dataset):
        return docs.ids("basket").labels
    if hasattr(docs, "columns"):
        raise InputError('docs must be a list of ids, not a table. Give one column, such as frame["doc"].')
    if not isinstance(docs, pl.Series):
        docs = ids_of(id_list(docs))
    if docs.has_nulls():
        raise InputError("A document's id is missing. Leave it out of docs.")
    return docs.unique(maintain_order=True)
