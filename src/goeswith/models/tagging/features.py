"""Choosing the tags to consider for a document, and measuring the evidence for each."""

from typing import NamedTuple

import numpy as np

from goeswith.core.sparse import Sparse, offsets_of
from goeswith.counts.product import NONE, Top, top_product, workspace
from goeswith.data.ids import UNKNOWN
from goeswith.models.tagging import votes
from goeswith.models.tagging.graph import Graph, Query

_VOTERS_PER_ROUTE = 48
# A route with fewer voters than this has less say in the pool.
_QUORUM = 8
_SEED_TAGS = 8
# The places among the candidates that the commonest tags, those named in the text, and co-occurring ones can count on.
_COMMON, _NAMED, _COOCCURRING = 8, 24, 12
_TINY = np.float32(1e-12)


class Route(NamedTuple):
    """A way from a document to voters, through the pivots on one ``side`` of its `Query`, or its likely tags."""

    side: str
    postings: Sparse
    scales: np.ndarray
    """Lowers the weight of a voter that has many pivots, and so is near everything."""
    profiled: bool = False


class Walk(NamedTuple):
    """Where a route led some documents."""

    route: Route
    pivots: Sparse
    voters: Top


class Evidence(NamedTuple):
    """The candidates of some documents. ``rows``, ``tags`` and the columns of ``features`` have one entry for each."""

    rows: np.ndarray
    tags: np.ndarray
    features: np.ndarray
    supporters: Sparse
    """Documents by the voters behind their candidates, with weights. A voter may stand in a row several times."""


class Features:
    """The indexes over a graph's voters. Voters in the range ``hidden`` are left out, as if they had no tags."""

    def __init__(self, graph: Graph, n_candidates: int, hidden: tuple[int, int] = (0, 0)) -> None:
        kept = np.r_[: hidden[0], hidden[1] : len(graph.voters)]
        docs = graph.voters[kept]
        self.n_candidates, self.n_voters = min(n_candidates, 2 * len(graph.tags)), len(kept)
        self.carried = graph.carried if len(kept) == len(graph.voters) else graph.carried.take(kept)
        self.counts, self.tags_per_voter = self.carried.column_sizes(), self.carried.row_sizes()
        # A document's own tags can move only so far down this order.
        self.common = np.sort(np.argsort(-self.counts, kind="stable")[: 16 * _COMMON]).astype(np.int32)
        self.cooccurrence = Route("tags", self.carried.transposed(), _scales(self.carried), profiled=True)

        itself = Sparse(np.arange(len(docs) + 1), docs, np.ones(len(docs), np.float32), len(graph.docs)).transposed()
        citing, by_length = _inverted(graph.references, docs)
        cited, by_fame = _inverted(graph.citers, docs) if graph.directed else (citing, by_length)
        self.routes = [
            Route("references", itself, by_fame),  # its references
            Route("references", citing, by_length, profiled=True),  # papers that share a reference with it
        ]
        if graph.directed:
            self.routes += [
                Route("references", cited, by_fame),  # the references of its references
                Route("citers", itself, by_length),  # papers that cite it
                Route("citers", cited, by_fame),  # papers that are cited beside it
            ]
        self.named: Sparse | None = None
        if len(graph.words.columns):
            self._index_words(graph.words.take(docs), graph.name_words)

    def _index_words(self, words: Sparse, names: Sparse) -> None:
        postings = words.transposed()
        rarity = self._rarity(postings.row_sizes())
        lengths = np.sqrt(_totals(words, rarity[words.columns] ** 2) + 1)
        self.routes.append(Route("words", postings, 1 / lengths, profiled=True))
        self.name_rarity = _totals(names, rarity[names.columns])
        self.named = names._replace(values=rarity[names.columns] / self.name_rarity[names.entry_rows()]).transposed()

    def measure(self, query: Query) -> Evidence:
        """The candidates and their features. None depends on a document's own tags, or on the rest of the query."""
        tagged = query.own != UNKNOWN
        itself = Sparse(offsets_of(tagged), query.own[tagged], np.ones(tagged.sum(), np.float32), self.n_voters)
        walks = [self._walk(route, getattr(query, route.side), query.own) for route in self.routes]
        pool = self._pooled(walks)
        likely = top_product(pool, self.carried, self.n_candidates)
        seeds = Top(likely.columns[:, :_SEED_TAGS], likely.scores[:, :_SEED_TAGS] ** 2).to_sparse(len(self.counts))
        walks.append(self._walk(self.cooccurrence, seeds, query.own))
        candidates = self._candidates(query, itself, likely, walks[-1])

        counts = self._counts_without(itself, candidates)
        real = (candidates != NONE) & (counts > 0)
        priors = (np.maximum(counts, 0.5) / np.maximum(self.n_voters - tagged, 1)[:, None]).astype(np.float32)
        weight = _totals(pool, pool.values)[:, None] + _TINY
        share = _votes(pool, self.carried, candidates)[0] / weight
        usual_size = _totals(pool, pool.values * self.tags_per_voter[pool.columns])[:, None] / weight
        features = [priors, share, share / (_best(share, real) + _TINY), share / priors, usual_size]
        for walk in walks:
            voters = walk.voters.to_sparse(self.n_voters)
            sums, largest = _votes(voters, self.carried, candidates)
            weight = _totals(voters, voters.values)[:, None]
            features += [weight, sums / (weight + _TINY), largest]
            if walk.route.profiled:
                features += self._profile(walk, query.own, candidates, priors, real)
        if self.named is not None:
            coverage = _votes(query.words, self.named, candidates)[0]
            features += [coverage, coverage * self.name_rarity[candidates]]

        table = np.stack([np.broadcast_to(feature, real.shape)[real] for feature in features], dtype=np.float32)
        return Evidence(np.nonzero(real)[0], candidates[real], table, self._pooled(walks))

    def _rarity(self, n_voters: np.ndarray) -> np.ndarray:
        return np.log((self.n_voters + 1) / (n_voters + 0.5)).astype(np.float32)

    def _walk(self, route: Route, pivots: Sparse, own: np.ndarray) -> Walk:
        others = np.empty(len(pivots.columns), np.float32)
        votes.count_others(pivots, own, route.postings, others)
        if route.side == "words":
            weights = self._rarity(others) ** 2
        elif route.side == "tags":
            weights = self._rarity(others) * pivots.values
        else:
            weights = 1 / np.sqrt(others + 1)
        pivots = pivots._replace(values=weights).keeping((others > 0) & (weights > 0))
        voters = Top.allocate(len(own), _VOTERS_PER_ROUTE)
        votes.nearest(pivots, own, route.postings, route.scales, *workspace(self.n_voters), *voters)
        voters.scores[voters.columns == NONE] = 0
        if route.side == "words":  # which makes the weights cosines
            voters.scores[:] /= np.sqrt(_totals(pivots, pivots.values) + 1)[:, None]
        return Walk(route, pivots, voters)

    def _pooled(self, walks: list[Walk]) -> Sparse:
        """The voters of all the walks, each of which has an equal say if it has a quorum."""
        weights = []
        for walk in walks:
            squares = walk.voters.scores**2
            say = np.sqrt(np.minimum(np.count_nonzero(squares, axis=1) / _QUORUM, 1), dtype=np.float32)
            weights.append(squares * (say / (squares.sum(axis=1) + _TINY))[:, None])
        return Top(np.hstack([walk.voters.columns for walk in walks]), np.hstack(weights)).to_sparse(self.n_voters)

    def _candidates(self, query: Query, itself: Sparse, likely: Top, cooccurrence: Walk) -> np.ndarray:
        common = np.tile(self.common, (len(query.own), 1))
        common = self.common[np.argsort(-self._counts_without(itself, common), axis=1, kind="stable")]
        cooccurring = top_product(cooccurrence.voters.to_sparse(self.n_voters), self.carried, self.n_candidates).columns
        proposed = [likely.columns[:, : self.n_candidates // 2], common[:, :_COMMON]]
        if self.named is not None:
            own = self.carried.take(itself.columns)
            own = own._replace(offsets=own.offsets[itself.offsets])
            unshared = own.keeping(self.counts[own.columns] == 1)
            named = top_product(query.words, self.named, _NAMED, skip=unshared, allowed=self.counts > 0)
            proposed.append(np.where(named.scores > 0.5, named.columns, NONE))
        proposed += [cooccurring[:, :_COOCCURRING], likely.columns, cooccurring, common[:, : 2 * _COMMON]]
        candidates = np.full((len(query.own), min(self.n_candidates, len(self.counts))), NONE, np.int32)
        votes.first_distinct(np.hstack(proposed), len(self.counts), candidates)
        return candidates

    def _counts_without(self, itself: Sparse, candidates: np.ndarray) -> np.ndarray:
        """How many other voters carry each candidate."""
        return self.counts[candidates] - _votes(itself, self.carried, candidates)[0]

    def _profile(
        self, walk: Walk, own: np.ndarray, candidates: np.ndarray, priors: np.ndarray, real: np.ndarray
    ) -> list[np.ndarray]:
        sums, largest, evidence = np.zeros((3, *candidates.shape), np.float32)
        route, pivots = walk.route, walk.pivots
        votes.profile(
            pivots, own, route.postings, self.carried, candidates, priors, route.side == "tags", sums, largest, evidence
        )
        mean, posterior = sums / (_totals(pivots, pivots.values)[:, None] + _TINY), evidence + np.log(priors)
        return [mean / priors, mean / (_best(mean, real) + _TINY), largest, posterior - _best(posterior, real)]


def _inverted(links: Sparse, docs: np.ndarray) -> tuple[Sparse, np.ndarray]:
    """The postings and scales of the voters ``docs``, for pivots that are documents."""
    theirs = links.take(docs)
    return theirs.transposed(), _scales(theirs)


def _scales(pivots: Sparse) -> np.ndarray:
    return (1 / np.sqrt(pivots.row_sizes() + 2)).astype(np.float32)


def _totals(matrix: Sparse, values: np.ndarray) -> np.ndarray:
    """The sum of ``values`` over each row's entries."""
    return np.bincount(matrix.entry_rows(), values, matrix.n_rows).astype(np.float32)


def _best(feature: np.ndarray, real: np.ndarray) -> np.ndarray:
    return np.where(real, feature, np.float32(-1e9)).max(axis=1, keepdims=True)


def _votes(voters: Sparse, carried: Sparse, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sums, largest = np.empty((2, *candidates.shape), np.float32)
    votes.count_votes(voters, carried, candidates, sums, largest)
    return sums, largest
