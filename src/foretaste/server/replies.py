"""The bodies of responses, as the OpenAPI schema describes them. Ids are always text."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict  # Pydantic refuses that of `typing` before Python 3.12


class Item(TypedDict):
    item: str
    label: NotRequired[str | None]


class Prediction(Item):
    user: str
    prediction: float
    basis: Literal["model", "unknown_user", "unknown_item", "unknown_both", "no_neighbors"]
    low: NotRequired[float]
    high: NotRequired[float]


class Recommendation(Prediction):
    rank: int
    score: float


class Term(TypedDict):
    term: Literal["mean", "user_bias", "item_bias", "rating", "prior", "remainder", "clipping"]
    id: str | None
    rating: float | None
    weight: float | None
    contribution: float
    label: NotRequired[str | None]


class SimilarItem(Item):
    similarity: float


class RatedItem(Item):
    rating: float


class Predictions(TypedDict):
    predictions: list[Prediction]


class Recommendations(TypedDict):
    """`unknown_items` are those among the given ratings that had to be left out."""

    recommendations: list[Recommendation]
    unknown_items: NotRequired[list[str]]


class Explanation(TypedDict):
    """The contributions sum to the prediction."""

    explanation: list[Term]
    unknown_items: NotRequired[list[str]]


class SimilarItems(TypedDict):
    similar: list[SimilarItem]


class FoundItems(TypedDict):
    items: list[Item]


class RatedItems(TypedDict):
    """`count` is that of all the user's ratings."""

    ratings: list[RatedItem]
    count: int


class Summary(TypedDict):
    """`step` is the gap between ratings, or null if they lie anywhere on the scale."""

    model: str
    ratings: int
    users: int
    items: int
    scale: list[float]
    step: float | None
    holds_ratings: bool
    example_user: str


class Health(TypedDict):
    status: Literal["ok"]


class Refusal(TypedDict):
    detail: str
