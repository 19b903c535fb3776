"""The library's answers, as the plain values that replies are made of."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from goeswith.data.ids import UNKNOWN, text_of
from goeswith.models.ranking.base import RankingModel
from goeswith.models.ranking.histories import basket_histories, histories_of
from goeswith.models.ranking.lists import SOURCES, Lists
from goeswith.models.rating.pairs import NO_TIME, Pairs
from goeswith.serving import messages
from goeswith.serving.messages import Id, RefusedError

Reply = dict[str, Any]

_SOURCES = SOURCES.to_list()
# More users than a model scores in one block, so that its threaded path is warm too.
_TRIAL_USERS = 300
_STRANGER = "\x00"


class Subject:
    """A model, with its items as Python values: reading a few from a list is far quicker than making a frame."""

    def __init__(self, model: Any) -> None:
        self.model = model

    @cached_property
    def labels(self) -> list[Any]:
        return self.model.items.labels.to_list()

    @cached_property
    def names(self) -> list[str]:
        return self.model.item_names().to_list()

    @cached_property
    def catalogue(self) -> pl.DataFrame:
        """The items, best seller first, with the text that a search looks in."""
        frame = pl.DataFrame({"item": self.model.items.labels, "name": self.model.item_names()})
        text = pl.concat_str(pl.all().cast(pl.String), separator=" ").str.to_lowercase()
        return frame.with_columns(text=text)[np.argsort(-self.model.popularity, kind="stable")]

    @cached_property
    def tag_names(self) -> dict[Any, str]:
        return dict(self.model.tags.iter_rows())

    def name(self, item: Any) -> str | None:
        return None if item is None else self.names[self.model.items.code(item)]

    def lines(self, lists: Lists) -> list[Reply]:
        labels, names = self.labels, self.names
        columns = lists.items.tolist(), lists.scores.tolist(), lists.ranks.tolist(), lists.sources.tolist()
        return [
            {"item": labels[item], "name": names[item], "score": score, "rank": rank, "source": _SOURCES[source]}
            for item, score, rank, source in zip(*columns, strict=True)
        ]


def recommend(subject: Subject, asked: messages.Recommend) -> Reply:
    return {"items": subject.lines(_for_users(subject.model, [asked.user], asked))}


def recommend_batch(subject: Subject, asked: messages.RecommendBatch) -> Iterator[Reply]:
    for lists in _each(_for_users(subject.model, asked.users, asked), len(asked.users)):
        yield {"items": subject.lines(lists)}


def complete(subject: Subject, asked: messages.Complete) -> Reply:
    return _completion(subject, asked.items, _for_baskets(subject.model, [asked.items], asked))


def complete_batch(subject: Subject, asked: messages.CompleteBatch) -> Iterator[Reply]:
    lists = _each(_for_baskets(subject.model, asked.baskets, asked), len(asked.baskets))
    return (_completion(subject, *pair) for pair in zip(asked.baskets, lists, strict=True))


def similar(subject: Subject, asked: messages.Similar) -> Reply:
    model = subject.model
    return {"items": subject.lines(model.rank_similar(asked.item, asked.k, model.allowed(asked.among, asked.exclude)))}


def similar_batch(subject: Subject, asked: messages.SimilarBatch) -> Iterator[Reply]:
    allowed = subject.model.allowed(asked.among, asked.exclude)
    return ({"items": subject.lines(subject.model.rank_similar(item, asked.k, allowed))} for item in asked.items)


def explain(subject: Subject, asked: messages.Explain | messages.Question, within: str = "") -> Reply:
    if (asked.user is None) == (asked.items is None):
        raise RefusedError(422, f"{within}user", "Give either user or items, and not both.")
    if subject.model.items.code(asked.item) == UNKNOWN:
        raise RefusedError(404, f"{within}item", "It was not in the training data, so it is never recommended.")
    reasons = subject.model.explain(asked.item, user=asked.user, items=asked.items)
    return {"reasons": [row | {"name": subject.name(row["because"])} for row in reasons.iter_rows(named=True)]}


def explain_batch(subject: Subject, asked: messages.ExplainBatch) -> Iterator[Reply]:
    return (explain(subject, question, f"questions.{place}.") for place, question in enumerate(asked.questions))


def predict(subject: Subject, asked: messages.Predict) -> Reply:
    return next(_predictions(subject, [asked], asked.level))


def predict_batch(subject: Subject, asked: messages.PredictBatch) -> Iterator[Reply]:
    return _predictions(subject, asked.pairs, asked.level)


def suggest(subject: Subject, asked: messages.Suggest) -> Reply:
    return next(_suggestions(subject, [asked], asked))


def suggest_batch(subject: Subject, asked: messages.SuggestBatch) -> Iterator[Reply]:
    return _suggestions(subject, asked.docs, asked)


def search(subject: Subject, asked: messages.Search) -> Reply:
    holds_words = [pl.col("text").str.contains(word, literal=True) for word in set(asked.q.lower().split())]
    found = subject.catalogue.filter(*holds_words) if holds_words else subject.catalogue
    return {"items": found.head(asked.k).drop("text").to_dicts()}


def trial_requests(subject: Subject) -> dict[str, tuple[list[Reply], list[Reply]]]:
    """For each path, queries and batches that between them run every kernel. The first query is a usual one."""
    model = subject.model
    if not isinstance(model, RankingModel):
        known = [str(doc) for doc in model.docs.labels.head(3)]
        documents: list[Reply] = [{"doc": known[0]}, {"links": known, "text": "a title"}]
        return {"/suggest": (documents, [{"docs": documents, "k": 1, "support": 1}])}
    items = [str(item) for item in subject.catalogue["item"].head(3)]
    sizes = model.histories.row_sizes()
    user = str(model.users.labels[int(np.argsort(sizes)[len(sizes) * 9 // 10])]) if len(sizes) else _STRANGER
    users, item = [user, _STRANGER], items[0]
    variants: list[Reply] = [{}, {"repeats": True}, {"exclude": [item]}]
    pairs = [{"user": rater, "item": rated} for rater in users for rated in (item, _STRANGER)]
    return {
        "/recommend": (
            [{"user": user} | variant for user in users for variant in variants],
            [{"users": [user] * _TRIAL_USERS + users}],
        ),
        "/complete": ([{"items": items} | variant for variant in variants], [{"baskets": [items, [], {item: 1}]}]),
        "/similar": ([{"item": item}, {"item": _STRANGER, "exclude": [item]}], []),
        "/explain": ([{"item": item, "user": user}, {"item": item, "items": items}], []),
        "/predict": (pairs, [{"pairs": pairs}]),
        "/items": ([{"q": "a"}], []),
    }


def _for_users(model: RankingModel, users: list[Any], asked: messages.Recommend | messages.RecommendBatch) -> Lists:
    codes = model.users.codes(users)
    histories = histories_of(model.histories, codes)
    return model.rank(histories, codes, asked.k, asked.repeats, model.allowed(asked.among, asked.exclude))


def _for_baskets(model: RankingModel, baskets: list[Any], asked: messages.Complete | messages.CompleteBatch) -> Lists:
    histories, owners = (
        basket_histories(baskets, model.items, model.uses_ratings),
        np.full(len(baskets), UNKNOWN, np.int32),
    )
    return model.rank(histories, owners, asked.k, asked.repeats, model.allowed(asked.among, asked.exclude))


def _each(lists: Lists, count: int) -> Iterator[Lists]:
    """The ``count`` lists one by one, empty ones included."""
    offsets = np.searchsorted(lists.rows, np.arange(count + 1)).tolist()
    return (Lists(*(column[start:stop] for column in lists)) for start, stop in pairwise(offsets))


def _completion(subject: Subject, basket: Iterable[Id], lists: Lists) -> Reply:
    code = subject.model.items.code
    return {"items": subject.lines(lists), "unknown": [item for item in basket if code(item) == UNKNOWN]}


def _predictions(subject: Subject, pairs: list[Any], level: float) -> Iterator[Reply]:
    model = subject.model
    users, items = model.users.codes([pair.user for pair in pairs]), model.items.codes([pair.item for pair in pairs])
    columns = model.predictions(Pairs(users, items, np.full(len(pairs), NO_TIME)), level)
    return pl.DataFrame(columns).iter_rows(named=True)


def _suggestions(subject: Subject, documents: list[Any], asked: messages.Tagging) -> Iterator[Reply]:
    """As in the library, entries with one id describe one document. An entry without an id stands alone."""
    docs = [f"{_STRANGER}{place}" if each.doc is None else text_of(each.doc) for place, each in enumerate(documents)]
    links: dict[Any, list[Any]] = {doc: [] for doc in docs}
    for doc, document in zip(docs, documents, strict=True):
        links[doc] += map(text_of, document.links)
    texts = {doc: document.text for doc, document in zip(docs, documents, strict=True) if document.text}
    tags: dict[Any, list[Reply]] = {doc: [] for doc in docs}
    if docs:
        options = {"threshold": asked.threshold, "k": asked.k, "support": asked.support}
        found = subject.model.suggest(
            list(tags), links, texts if subject.model.reads_texts and texts else None, **options
        )
        if found.height > messages.MOST_TAGS:
            raise RefusedError(
                413, "threshold", f"An answer holds at most {messages.MOST_TAGS:,} tags. Raise it, or give k."
            )
        for row in found.iter_rows(named=True):
            tags[text_of(row.pop("doc"))].append(row | {"name": subject.tag_names[row["tag"]]})
    return ({"tags": tags[doc]} for doc in docs)
