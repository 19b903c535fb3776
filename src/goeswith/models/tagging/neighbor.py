"""The two baselines: the tags of a document's references, and the commonest tags."""

from functools import cached_property

import numpy as np

from goeswith.data.ids import UNKNOWN
from goeswith.models.tagging.base import Scored, Tagger
from goeswith.models.tagging.graph import Query

_COMMONEST = 100


class NeighborTagger(Tagger):
    """Score a tag by its count among a document's references, divided by the count of all their tags.

    A document with no tagged reference gets no tag. Where links have no direction, every neighbour is a reference.

    >>> import goeswith as gw
    >>> tags = {"a": ["Mice", "Liver"], "b": ["Mice", "Brain"]}
    >>> gw.NeighborTagger().fit(tags, {"c": ["a", "b"]}).scores("c").rows()
    [('c', 'Mice', 0.5), ('c', 'Brain', 0.25), ('c', 'Liver', 0.25)]
    """

    def score(self, query: Query) -> Scored:
        voters = self.graph.voter_of[query.references.columns]
        cited = query.references._replace(columns=voters, n_columns=len(self.graph.voters)).keeping(voters != UNKNOWN)
        held = self.graph.carried.take(cited.columns)
        held = held._replace(offsets=held.offsets[cited.offsets])
        pairs, counts = np.unique(held.entry_rows() * np.int64(held.n_columns) + held.columns, return_counts=True)
        rows, tags = np.divmod(pairs, held.n_columns)
        return Scored(rows, tags.astype(np.int32), counts / held.row_sizes()[rows], cited)


class CommonTagger(Tagger):
    """Give every document the hundred commonest tags, each scored by the share of training documents that carry it.

    >>> import goeswith as gw
    >>> gw.CommonTagger().fit({"a": ["Mice", "Liver"], "b": ["Mice"]}, {"c": ["a"]}).scores("c").rows()
    [('c', 'Mice', 1.0), ('c', 'Liver', 0.5)]
    """

    @cached_property
    def _commonest(self) -> tuple[np.ndarray, np.ndarray]:
        counts = self.graph.carried.column_sizes()
        tags = np.argsort(-counts, kind="stable")[:_COMMONEST].astype(np.int32)
        return tags, counts[tags] / len(self.graph.voters)

    def score(self, query: Query) -> Scored:
        (tags, shares), n_docs = self._commonest, len(query.own)
        nobody = query.references.keeping(np.zeros(len(query.references.columns), np.bool_))
        return Scored(np.repeat(np.arange(n_docs), len(tags)), np.tile(tags, n_docs), np.tile(shares, n_docs), nobody)
