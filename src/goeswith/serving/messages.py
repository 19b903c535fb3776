"""What a client may ask and what it gets back. These classes check requests, and make the OpenAPI document."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

MOST_K = 1_000
MOST_BATCH_K = 100
MOST_BATCH = 1_000
MOST_PAIRS = 10_000
MOST_ITEMS = 10_000
MOST_TAGS = 100_000
MOST_SUPPORT = 10
MOST_QUERY_BYTES = 16 << 10
MOST_BODY_BYTES = 1 << 20

# Ids match by their text, so a body may spell one as a number, and a query always spells it as text.
Id = str | int | float
# JSON has one kind of number, so 4.0 is a whole one.
_WHOLE = BeforeValidator(lambda value: int(value) if isinstance(value, float) and value.is_integer() else value)
Rating = Annotated[float, Field(ge=-1e9, le=1e9)]
K = Annotated[int, Field(ge=1, le=MOST_K, description="The length of the list.")]
BatchK = Annotated[int, Field(ge=1, le=MOST_BATCH_K, description="The length of each list."), _WHOLE]
Support = Annotated[int, Field(ge=0, le=MOST_SUPPORT, description="How many documents to give for a tag."), _WHOLE]
Repeats = Annotated[bool, Field(description="Also offer what the user or the basket already has.")]
Items = Annotated[list[Id], Field(max_length=MOST_ITEMS, fail_fast=True)]
Basket = Items | Annotated[dict[str, Rating], Field(max_length=MOST_ITEMS)]
Level = Annotated[float, Field(gt=0, le=0.9999, description="The share of ratings between low and high.")]


class Message(BaseModel):
    # A misspelt field must not be passed over: the answer would be to another question.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Narrowed(Message):
    among: list[str] | None = Field(default=None, description="Offer only these items. Repeat it for each.")
    exclude: list[str] | None = Field(default=None, description="Offer none of these items. Repeat it for each.")


class Recommend(Narrowed):
    user: str
    k: K = 10
    repeats: Repeats = False


class Complete(Narrowed):
    items: list[str] = Field(default_factory=list, description="The basket. Repeat it for each item.")
    k: K = 10
    repeats: Repeats = False


class Similar(Narrowed):
    item: str
    k: K = 10


class Explain(Message):
    item: str
    user: str | None = Field(default=None, description="A user. Give either this or items.")
    items: list[str] | None = Field(default=None, description="A basket. Repeat it for each item.")


class Predict(Message):
    user: str
    item: str
    level: Level = 0.9


class Tagging(Message):
    k: BatchK | None = Field(default=None, description="The best so many tags, whatever their scores.")
    threshold: float | None = Field(default=None, description="Replaces the fitted threshold.")
    support: Support = 0


class Suggest(Tagging):
    doc: str | None = Field(default=None, description="The document's id, if the model may know its links.")
    text: str | None = Field(default=None, description="The document's title or abstract.")
    links: list[str] = Field(default_factory=list, description="The documents that it links to. Repeat it for each.")


class Search(Message):
    q: str = Field("", max_length=200, description="Words that the item's name or id must hold.")
    k: K = 10


class NarrowedBatch(Message):
    k: BatchK = 10
    among: Items | None = None
    exclude: Items | None = None


class RecommendBatch(NarrowedBatch):
    users: list[Id] = Field(max_length=MOST_BATCH, fail_fast=True)
    repeats: Repeats = False


class CompleteBatch(NarrowedBatch):
    baskets: list[Basket] = Field(
        max_length=MOST_BATCH, fail_fast=True, description="Each is a list of items, or a map of item to rating."
    )
    repeats: Repeats = False


class SimilarBatch(NarrowedBatch):
    items: list[Id] = Field(max_length=MOST_BATCH, fail_fast=True)


class Question(Message):
    item: Id
    user: Id | None = None
    items: Basket | None = None


class ExplainBatch(Message):
    questions: list[Question] = Field(max_length=MOST_BATCH_K, fail_fast=True)


class Pair(Message):
    user: Id
    item: Id


class PredictBatch(Message):
    pairs: list[Pair] = Field(max_length=MOST_PAIRS, fail_fast=True)
    level: Level = 0.9


class Document(Message):
    doc: Id | None = None
    text: str | None = None
    links: Items = Field(default_factory=list)


class SuggestBatch(Tagging):
    docs: list[Document] = Field(max_length=MOST_BATCH, fail_fast=True)


class Named(BaseModel):
    item: Id
    name: str


class Listed(Named):
    score: float
    rank: int
    source: str = Field(description="model, or the fallback that answered.")


class Found(BaseModel):
    items: list[Named]


class ItemList(BaseModel):
    items: list[Listed]


class Completion(ItemList):
    unknown: list[Id] = Field(description="The basket's items that the model does not know, and passed over.")


class Reason(BaseModel):
    because: Id | None = Field(description="An item that they have. Null where popularity is the only reason.")
    name: str | None
    contribution: float


class Explanation(BaseModel):
    reasons: list[Reason]


class Prediction(BaseModel):
    prediction: float
    source: str
    low: float | None = None
    high: float | None = None


class Tag(BaseModel):
    tag: Id
    name: str | None
    score: float
    because: list[Id] | None = None


class Suggestion(BaseModel):
    tags: list[Tag]


class Refusal(BaseModel):
    detail: str
    field: str | None = Field(description="The part of the request that is at fault.")


class Health(BaseModel):
    status: str = Field(description="ok, or degraded while the file cannot be loaded and the last good model serves.")
    model: str | None = None
    loaded: str | None = Field(default=None, description="When the model that is serving was loaded, in UTC.")
    operations: list[str] | None = None
    error: str | None = None


class RefusedError(Exception):
    """A request that gets a 4xx."""

    def __init__(self, status: int, field: str | None, problem: str, *headers: tuple[bytes, bytes]) -> None:
        super().__init__(f"{field}: {problem}" if field else problem)
        self.status, self.field, self.headers = status, field, headers
