"""The bodies of responses, as the OpenAPI schema describes them. Ids are always text."""

from typing import Literal, NotRequired, TypedDict


class Item(TypedDict):
    item: str
    label: NotRequired[str | None]


Basis = Literal["model", "unknown_user", "unknown_item", "unknown_both", "no_neighbors"]


class Prediction(Item):
    user: str
    prediction: float
    basis: Basis
    low: NotRequired[float]
    high: NotRequired[float]


class Recommendation(Item):
    """A ranker gives no prediction."""

    user: str
    rank: int
    score: float
    prediction: NotRequired[float]
    basis: NotRequired[Basis]
    low: NotRequired[float]
    high: NotRequired[float]
    because: NotRequired[list[str]]
    because_labels: NotRequired[list[str | None]]


class Chance(Item):
    user: str
    rating: float
    probability: float


class ExplanationRow(TypedDict):
    term: Literal[
        "mean", "user_bias", "item_bias", "cluster", "rating", "prior", "remainder", "clipping"
    ]
    id: str | None
    rating: float | None
    weight: float | None
    contribution: float
    label: NotRequired[str | None]


class SimilarItem(Item):
    similarity: float


class RatedItem(Item):
    """The rating is null for an item that the user had and did not rate."""

    rating: float | None


class Predictions(TypedDict):
    predictions: list[Prediction]
    unknown_items: NotRequired[list[str]]


class Chances(TypedDict):
    """For each pair in turn, a row for each level of the scale."""

    distribution: list[Chance]
    unknown_items: NotRequired[list[str]]


class Recommendations(TypedDict):
    """`unknown_items` are those among the given ratings that had to be left out."""

    recommendations: list[Recommendation]
    unknown_items: NotRequired[list[str]]


class Ranking(TypedDict):
    ranking: list[Recommendation]
    unknown_items: NotRequired[list[str]]


class Explanation(TypedDict):
    """The contributions sum to the prediction."""

    explanation: list[ExplanationRow]
    unknown_items: NotRequired[list[str]]


class SimilarItems(TypedDict):
    similar: list[SimilarItem]
    unknown_items: NotRequired[list[str]]


class ItemScore(Item):
    """`score` is the mean rating that all users would give, and `low` and `high` bound that."""

    ratings: int
    mean: float
    score: float
    low: float
    high: float


class UserScore(TypedDict):
    user: str
    ratings: int
    mean: float
    leniency: float
    noise: float
    label: NotRequired[str | None]


class ItemScores(TypedDict):
    scores: list[ItemScore]
    count: int


class UserScores(TypedDict):
    scores: list[UserScore]
    count: int


class FoundItems(TypedDict):
    """`count` is that of all the matches."""

    items: list[Item]
    count: int


class DescribedItem(Item):
    """`count` is that of the users who rated or had it. `had` and `rating` are the given user's."""

    count: int
    attributes: dict[str, float | str | list[str]]
    had: NotRequired[bool]
    rating: NotRequired[float | None]


class Filter(TypedDict):
    """A column for `where`: its most common values, or the range of its numbers."""

    name: str
    values: NotRequired[list[str]]
    distinct: NotRequired[int]
    low: NotRequired[float]
    high: NotRequired[float]


class RatedItems(TypedDict):
    """`count` is that of all the items that the user has rated or had, and that match."""

    ratings: list[RatedItem]
    count: int


class Summary(TypedDict):
    """`step` is the gap between ratings, or null if they lie anywhere on the scale.

    `predicts` is false for a ranker, which has a scale only if it learned from ratings.
    `events` counts the pairs that have an event and no rating. `levels` are the ratings to which
    `distribution` gives a chance, and are empty if the model gives none.
    """

    model: str
    ranker: str | None
    predicts: bool
    ratings: int
    events: int
    users: int
    items: int
    scale: list[float] | None
    step: float | None
    holds_ratings: bool
    example_user: str
    example_item: str
    levels: list[float]
    filters: list[Filter]


class Health(TypedDict):
    status: Literal["ok"]


class Refusal(TypedDict):
    detail: str
