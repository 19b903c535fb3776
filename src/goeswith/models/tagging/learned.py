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
from goeswith.models.tagging.graph import Query
from goeswith.models.tagging.sweep import Sweep

_FOLDS = 18
# With fewer tagged documents than this, none can be spared: one forest learns from them all, and is checked on them.
_FEW_DOCS = 40
# Most candidates are wrong, and this many wrong ones for each right one teach as much as all do.
_NEGATIVES_PER_POSITIVE, _FEW_EXAMPLES = 4, 30_000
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

    ``candidates`` is the most tags that are scored for one document, ``trees`` the most trees in a forest, and
    ``sample`` the most documents that the trees learn from. Every tagged document votes, in the sample or not.

    >>> import goeswith as gw
    >>> papers = gw.datasets.citations(400)
    >>> tagger = gw.LinkTagger().fit(papers.tags, papers.links, papers.texts)
    >>> tagger.suggest("new", links={"new": [101, 102]}, texts={"new": "Asthma in children"}, k=3).shape
    (3, 3)
    """

    forests: tuple[Forest, Forest]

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
        first, second = (forest.chances(features) for forest in self.forests)
        own = query.own[rows]
        learned_from = (own != UNKNOWN) & (own < self.sample)
        scores = np.where(learned_from, np.where(self._in_first_half(own), second, first), (first + second) / 2)
        return Scored(rows, tags, scores, supporters)

    def learn(self) -> None:
        """Grow a forest on each half of the sampled documents.

        The other half stops its growth and sets the threshold, and is ever after scored by it alone. So no document
        meets trees that could remember its tags. Any other document gets the mean of both forests.
        """
        n_docs = min(len(self.graph.voters), self.sample)
        size = n_docs * min(self.candidates, len(self.graph.tags)) * _BYTES_PER_EXAMPLE
        require(size, f"Learning from {n_docs:,} documents", "Lower sample or candidates.")
        n_true = int(self.graph.carried.offsets[n_docs])
        with progress("Learning to tag", 2) as report:
            examples, voters = self._examples(n_docs)
            report(1)
            if n_docs < _FEW_DOCS:
                forest = self._grown(examples, examples)
                self.forests = forest, forest
                self._set_threshold(forest.chances(examples.features), examples.labels, n_true)
                return
            first, second = (examples.take(self._in_first_half(voters) == half) for half in (True, False))
            self.forests = self._grown(first, second), self._grown(second, first)
        chances = np.r_[self.forests[1].chances(first.features), self.forests[0].chances(second.features)]
        # For calibrated probabilities the best threshold is half the best F1 (Lipton, Elkan and Naryanaswamy 2014).
        # The height of the F1 curve's flat top varies far less between samples than its place does.
        self.threshold = Sweep.of(chances, np.r_[first.labels, second.labels], n_true).best_f1 / 2

    def _in_first_half(self, voters: np.ndarray) -> np.ndarray:
        return voters < min(len(self.graph.voters), self.sample) // 2

    def _examples(self, n_docs: int) -> tuple[Examples, np.ndarray]:
        """The candidates of the first voters, and the voter of each. The tags of a whole fold are hidden at a time.

        Hiding one document at a time would not do: a tag's count would be one lower exactly where it is right, and
        trees find that out.
        """

        def measure(features: Features, offset: int, span: tuple[int, int]) -> tuple[np.ndarray, ...]:
            voters = offset + np.arange(*span)
            query = self.graph.query(self.graph.voters[voters])._replace(own=np.full(len(voters), UNKNOWN, np.int32))
            if n_docs >= _FEW_DOCS:
                query = _thinned(query, np.random.default_rng([self.seed, voters[0]]))
            rows, tags, table, _ = features.measure(query)
            return table, self._carries(voters, rows, tags), voters[rows]

        parts = []
        for start, stop in spans(n_docs, -(-len(self.graph.voters) // _FOLDS)):
            features = Features(self.graph, self.candidates, hidden=(start, stop))
            parts += run_tasks(partial(measure, features, start), spans(stop - start, DOCS_PER_TASK // 2))
            del features  # or two folds' indexes would be held at once
        table, labels, voters = map(np.hstack, zip(*parts, strict=True))
        return Examples(table, labels), voters

    def _grown(self, train: Examples, check: Examples) -> Forest:
        """Grow the trees on a share of the wrong candidates, and correct the odds for that."""
        positives = int(train.labels.sum())
        wanted = max(_NEGATIVES_PER_POSITIVE * positives, _FEW_EXAMPLES)
        share = min(1.0, wanted / max(len(train.labels) - positives, 1))
        random = np.random.default_rng(self.seed)
        train, check = (part.take(part.labels | (random.random(len(part.labels)) < share)) for part in (train, check))
        check = check.take(random.random(len(check.labels)) * len(check.labels) < _FEW_EXAMPLES)
        forest = Forest.grow(train, check, self.trees, int(random.integers(1 << 31)))
        return forest._replace(bias=forest.bias + float(np.log(share)))


def _thinned(query: Query, random: np.random.Generator) -> Query:
    def without(side: Sparse, hidden: np.ndarray) -> Sparse:
        return side.keeping(~hidden[side.entry_rows()])

    links, text = random.random((2, len(query.own)))
    return query._replace(
        references=without(query.references, links < _NO_LINKS),
        citers=without(query.citers, links < _NO_CITERS),
        words=without(query.words, text < _NO_TEXT),
    )
