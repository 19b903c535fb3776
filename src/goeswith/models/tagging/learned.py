"""The tagger that learns how much each kind of evidence is worth."""

from functools import cached_property, partial

import numpy as np

from goeswith.core.errors import check_count
from goeswith.core.memory import require
from goeswith.core.progress import progress
from goeswith.core.sparse import Sparse
from goeswith.core.threads import run_tasks, spans
from goeswith.data.ids import UNKNOWN
from goeswith.models.tagging.base import DOCS_PER_TASK, Scored, Tagger
from goeswith.models.tagging.features import Features
from goeswith.models.tagging.forest import Examples, Forest
from goeswith.models.tagging.graph import Query, only
from goeswith.models.tagging.sweep import Sweep

_FOLDS = 18
# One fold in this many grows no tree, and serves to stop the growing and to set the threshold.
_CHECK_EVERY = 9
# With fewer tagged documents than this, none can be spared for that.
_FEW_DOCS = 90
# Most candidates are wrong, and this many wrong ones for each right one teach as much as all do.
_NEGATIVES_PER_POSITIVE, _FEW_EXAMPLES = 4, 50_000
# How often a training document is shown as a new one may come: with nothing citing it, no links at all, or no text.
_NO_CITERS, _NO_LINKS, _NO_TEXT = 0.1, 0.01, 0.08
# Forty float32 features, in the copies that gathering them and scikit-learn make.
_BYTES_PER_EXAMPLE = 500


class LinkTagger(Tagger):
    """Learn the probability that a document has a tag, from its links and, where there are any, its words.

    Tagged documents vote: a document's references, theirs, the papers that cite it, those that share a reference with
    it or are cited beside it, and those with similar words. Boosted trees (Friedman 2001) weigh these votes against
    the tags that go with the likely ones, how common each tag is, and whether the text names it. So a tag can be
    proposed that no reference carries, and a document with no tagged reference still gets an answer.

    ``candidates`` is the most tags that are scored for one document, ``trees`` the most trees, and ``sample`` the most
    documents that the trees learn from. Every tagged document votes, in the sample or not.

    >>> import goeswith as gw
    >>> papers = gw.datasets.citations(400)
    >>> tagger = gw.LinkTagger().fit(papers.tags, papers.links, papers.texts)
    >>> tagger.suggest("new", links={"new": [101, 102]}, texts={"new": "Asthma in children"}, k=3).shape
    (3, 3)
    """

    forest: Forest

    reads_texts = True

    def __init__(self, candidates: int = 96, trees: int = 150, sample: int = 12_000, seed: int = 0) -> None:
        self.candidates = check_count("candidates", candidates)
        self.trees = check_count("trees", trees)
        self.sample = check_count("sample", sample, _FEW_DOCS)
        self.seed = check_count("seed", seed, 0)

    @cached_property
    def _features(self) -> Features:
        return Features(self.graph, self.candidates)

    def score(self, query: Query) -> Scored:
        rows, tags, features, supporters = self._features.measure(query)
        return Scored(rows, tags, self.forest.chances(features), supporters)

    def learn(self) -> None:
        """Hide the tags of one fold of documents at a time, and learn to find them again.

        Hiding one document at a time would not do: a tag's count would be one lower exactly where it is right, and
        trees find that out.
        """
        n_voters = len(self.graph.voters)
        n_docs = min(n_voters, self.sample)
        size = n_docs * min(self.candidates, len(self.graph.tags)) * _BYTES_PER_EXAMPLE
        require(size, f"Learning from {n_docs:,} documents", "Lower sample or candidates.")
        n_checked = n_docs // _CHECK_EVERY if n_docs >= _FEW_DOCS else 0
        fold_size = -(-n_voters // _FOLDS)
        with progress("Learning to tag", 3) as report:
            train = self._examples(n_checked, n_docs, fold_size, thinned=True)
            report(1)
            check = self._examples(0, n_checked or n_docs, fold_size, thinned=False)
            report(2)
            self.forest = self._grown(train, check)
        n_true = int(self.graph.carried.offsets[n_checked or n_docs])
        chances = self.forest.chances(check.features)
        if n_checked:
            # For calibrated probabilities the best threshold is half the best F1 (Lipton, Elkan and Naryanaswamy 2014).
            # The height of the F1 curve's flat top varies far less between samples than its place does.
            self.threshold = Sweep.of(chances, check.labels, n_true).best_f1 / 2
        else:
            self._set_threshold(chances, check.labels, n_true)

    def _examples(self, first: int, last: int, fold_size: int, thinned: bool) -> Examples:
        """The candidates of the voters from ``first`` up to ``last``."""

        def measure(features: Features, offset: int, span: tuple[int, int]) -> Examples:
            voters = offset + np.arange(*span)
            query = self.graph.query(self.graph.voters[voters])._replace(own=np.full(len(voters), UNKNOWN, np.int32))
            if thinned:
                query = _thinned(query, np.random.default_rng([self.seed, voters[0]]))
            rows, tags, table, _ = features.measure(query)
            return Examples(table, self._carries(voters, rows, tags))

        parts: list[Examples] = []
        for start, stop in spans(last - first, fold_size):
            features = Features(self.graph, self.candidates, hidden=(first + start, first + stop))
            parts += run_tasks(partial(measure, features, first + start), spans(stop - start, DOCS_PER_TASK))
            del features  # or two folds' indexes would be held at once
        return Examples(*map(np.hstack, zip(*parts, strict=True)))

    def _grown(self, train: Examples, check: Examples) -> Forest:
        """Grow the trees on a share of the wrong candidates, and correct the odds for that."""
        positives = int(train.labels.sum())
        share = min(
            1.0, max(_NEGATIVES_PER_POSITIVE * positives, _FEW_EXAMPLES) / max(len(train.labels) - positives, 1)
        )
        random = np.random.default_rng(self.seed)

        def sampled(examples: Examples) -> Examples:
            kept = examples.labels | (random.random(len(examples.labels)) < share)
            return Examples(examples.features[:, kept], examples.labels[kept])

        forest = Forest.grow(sampled(train), sampled(check), self.trees, int(random.integers(1 << 31)))
        return forest._replace(bias=forest.bias + float(np.log(share)))


def _thinned(query: Query, random: np.random.Generator) -> Query:
    def without(side: Sparse, hidden: np.ndarray) -> Sparse:
        return only(side, ~hidden[side.entry_rows()])

    links, text = random.random((2, len(query.own)))
    return query._replace(
        references=without(query.references, links < _NO_LINKS),
        citers=without(query.citers, links < _NO_CITERS),
        words=without(query.words, text < _NO_TEXT),
    )
