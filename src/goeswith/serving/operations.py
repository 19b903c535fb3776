"""The operations that the server offers, and how their requests are read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from goeswith.models.ranking.base import RankingModel
from goeswith.models.rating.base import RatingModel
from goeswith.models.tagging.base import Tagger
from goeswith.serving import answers, messages
from goeswith.serving.messages import RefusedError


@dataclass(frozen=True)
class Operation:
    """One path: a single question by GET, and where there is a ``batch`` form, many by POST."""

    summary: str
    needs: type
    """The kind of model that can answer."""
    query: type[BaseModel]
    reply: type[BaseModel]
    answer: Callable[[Any, Any], dict[str, Any]]
    batch: type[BaseModel] | None = None
    answer_batch: Callable[[Any, Any], Any] | None = None
    """Gives a ``reply`` for each question, in their order."""
    bounded: bool = True
    """Whether every single question costs about the same, so that one trial shows if the event loop can bear it."""

    def get(self, subject: answers.Subject, query: bytes) -> bytes:
        """The JSON that answers a query string."""
        fields: dict[str, Any] = {}
        for name, value in parse_qsl(query.decode(errors="replace"), keep_blank_values=True):
            if name in self._lists:
                fields.setdefault(name, []).append(value)
            elif name in fields:
                raise RefusedError(422, name, "Give it once.")
            else:
                fields[name] = value
        try:
            asked = self.query.model_validate(fields)
        except ValidationError as error:
            raise _refusal(error) from None
        return _json(self.answer(subject, asked))

    def post(self, subject: answers.Subject, body: bytes) -> bytes:
        """The JSON that answers a batch."""
        assert self.batch is not None and self.answer_batch is not None
        try:
            asked = self.batch.model_validate_json(body, strict=True)
        except ValidationError as error:
            raise _refusal(error) from None
        # One call for the whole batch would keep the GIL from the event loop until it returned.
        return b'{"results":[%b]}' % b",".join(_json(reply) for reply in self.answer_batch(subject, asked))

    @cached_property
    def _lists(self) -> frozenset[str]:
        fields = self.query.model_fields.items()
        return frozenset(name for name, field in fields if field.annotation in (list[str], list[str] | None))


OPERATIONS = {
    "/recommend": Operation(
        "The best items for a user",
        RankingModel,
        *(messages.Recommend, messages.ItemList, answers.recommend),
        *(messages.RecommendBatch, answers.recommend_batch),
    ),
    "/complete": Operation(
        "What else belongs in a basket",
        RankingModel,
        *(messages.Complete, messages.Completion, answers.complete),
        *(messages.CompleteBatch, answers.complete_batch),
    ),
    "/similar": Operation(
        "The items most like one item",
        RankingModel,
        *(messages.Similar, messages.ItemList, answers.similar),
        *(messages.SimilarBatch, answers.similar_batch),
    ),
    "/explain": Operation(
        "Why an item suits a user or a basket",
        RankingModel,
        *(messages.Explain, messages.Explanation, answers.explain),
        *(messages.ExplainBatch, answers.explain_batch),
        bounded=False,
    ),
    "/predict": Operation(
        "The rating that a user would give an item",
        RatingModel,
        *(messages.Predict, messages.Prediction, answers.predict),
        *(messages.PredictBatch, answers.predict_batch),
    ),
    "/suggest": Operation(
        "Tags for a document",
        Tagger,
        *(messages.Suggest, messages.Suggestion, answers.suggest),
        *(messages.SuggestBatch, answers.suggest_batch),
        bounded=False,
    ),
    "/items": Operation(
        "Search the catalogue, best sellers first",
        RankingModel,
        *(messages.Search, messages.Found, answers.search),
        bounded=False,
    ),
}


def _json(reply: dict[str, Any]) -> bytes:
    return to_json(reply, inf_nan_mode="null", bytes_mode="hex")


def _refusal(error: ValidationError) -> RefusedError:
    """Name the first field at fault, such as ``pairs.3.item``. An unknown field comes first, as the likely cause."""
    problems = error.errors(include_url=False, include_input=False)
    problem = next((problem for problem in problems if problem["type"] == "extra_forbidden"), problems[0])
    # Pydantic also lists the member of a union that it tried, which is no part of the request.
    steps = (str(step) for step in problem["loc"] if step not in ("str", "int", "float") and "[" not in str(step))
    message = "There is no such field" if problem["type"] == "extra_forbidden" else problem["msg"]
    return RefusedError(422, ".".join(steps)[:200] or "body", f"{message}.")
