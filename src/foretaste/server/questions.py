"""The bodies of requests, and their limits."""

from typing import Annotated, Any, Literal, NotRequired, Self, TypedDict

from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, model_validator, with_config
from pydantic_core import core_schema

MOST_BYTES = 2**20
MOST_ENTRIES = 10_000  # of pairs, of ratings, and of allowed or denied items
MOST_ROWS = 1_000
MOST_SEEDS, MOST_CONDITIONS, MOST_REASONS = 100, 50, 10
LONGEST_SEARCH = 200


def _text_or_integer(message: str) -> GetPydanticSchema:
    """One error for the value, where a plain union would give one for each type."""
    schema = core_schema.union_schema(
        [core_schema.str_schema(min_length=1), core_schema.int_schema()],
        custom_error_type="text_or_integer",
        custom_error_message=message,
    )
    return GetPydanticSchema(lambda *_: schema)


# A number with a fraction or an exponent may already have lost digits, so it is no id.
Id = Annotated[str | int, _text_or_integer("An id must be text or an integer")]
Time = Annotated[str | int, _text_or_integer("A time must be Unix seconds or ISO 8601 text")]
Items = Annotated[list[Id], Field(max_length=MOST_ENTRIES, fail_fast=True)]
Count = Annotated[int, Field(ge=1, le=MOST_ROWS, description="The most rows to return.")]
Offset = Annotated[int, Field(ge=0, lt=2**31, description="How many rows to pass over first.")]
Ratings = Annotated[dict[str, float | None], Field(max_length=MOST_ENTRIES)]

_RATINGS = (
    "Instead of a user: someone's rating by item, latest last. Null means had, but not rated."
)


def _example(**body: Any) -> ConfigDict:
    """The docs show the served model's own ids in place of "ana", "Alien" and "alien"."""
    return ConfigDict(json_schema_extra={"examples": [body]})


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


@with_config(Question.model_config)
class Pair(TypedDict):  # validated three times as fast as a model, and a request may hold thousands
    user: NotRequired[
        Annotated[Id | None, Field(description="Left out when the question has ratings.")]
    ]
    item: Id
    time: NotRequired[Time | None]


class AboutPairs(Question):
    pairs: list[Pair]
    ratings: Ratings | None = Field(default=None, description=_RATINGS)

    @model_validator(mode="after")
    def _names_each_person_once(self) -> Self:
        for place, pair in enumerate(self.pairs):
            if (pair.get("user") is None) == (self.ratings is None):
                raise ValueError(f"Give either ratings or a user in every pair; see pairs.{place}")
            if self.ratings is not None and pair.get("time") is not None:
                raise ValueError(f"A time needs a user, not ratings; see pairs.{place}")
        return self


class Predict(AboutPairs):
    model_config = _example(pairs=[{"user": "ana", "item": "Alien"}])

    pairs: list[Pair] = Field(max_length=MOST_ENTRIES, fail_fast=True)
    level: float = Field(
        default=0.9, gt=0, lt=1, description="The chance that low to high is right."
    )


class Distribution(AboutPairs):
    model_config = _example(pairs=[{"user": "ana", "item": "Alien"}])

    pairs: list[Pair] = Field(max_length=MOST_ROWS, fail_fast=True)


class AboutSomeone(Question):
    user: Id | None = Field(None, description="A user of the model.")
    ratings: Ratings | None = Field(default=None, description=_RATINGS)

    @model_validator(mode="after")
    def _names_one_person(self) -> Self:
        if (self.user is None) == (self.ratings is None):
            raise ValueError("Give either user or ratings")
        return self


class Between(Question):
    """Both ends are included, and null is no limit."""

    low: float | str | None = None
    high: float | str | None = None


Value = str | bool | int | float | None
Condition = Value | Annotated[list[Value], Field(max_length=MOST_ENTRIES)] | Between


class Filtered(Question):
    allow: Items | None = Field(default=None, description="The only items that may appear.")
    deny: Items | None = Field(default=None, description="Items that must not appear.")
    where: dict[str, Condition] | None = Field(
        default=None,
        max_length=MOST_CONDITIONS,
        description="By column of the item table: a value, a list of values, or low and high.",
    )


class Ordered(AboutSomeone):
    by: Literal["relevance", "rating"] = "relevance"
    novelty: float = Field(default=0, ge=0, le=1, description="Favours less popular items.")


class Recommend(Filtered, Ordered):
    model_config = _example(user="ana", n=10)

    n: Count = 10
    min_ratings: int = Field(1, ge=0, lt=2**31, description="Leave out items with fewer.")
    diversity: float = Field(default=0, ge=0, le=1, description="Favours items unlike those above.")
    seen: bool = Field(default=False, description="Allows items that the person has had.")
    reasons: int = Field(
        default=0,
        ge=0,
        le=MOST_REASONS,
        description="How many of their own items to give as reasons.",
    )


class Rank(Ordered):
    model_config = _example(user="ana", items=["Alien"])

    items: Items


class Explain(AboutSomeone):
    model_config = _example(user="ana", item="Alien")

    item: Id


class Similar(Filtered):
    model_config = _example(item="Alien", n=10)

    item: Id | Annotated[list[Id], Field(min_length=1, max_length=MOST_SEEDS)] = Field(
        description="An item, or several to be like all of them."
    )
    n: Count = 10
    user: Id | None = Field(default=None, description="Leaves out what this user has had.")
    ratings: Ratings | None = Field(default=None, description=_RATINGS)

    @model_validator(mode="after")
    def _names_one_person_at_most(self) -> Self:
        if self.user is not None and self.ratings is not None:
            raise ValueError("Give either user or ratings")
        return self


class Search(Question):
    model_config = _example(text="alien", n=10)

    text: str = Field("", max_length=LONGEST_SEARCH, description="If empty: the most rated.")
    n: Count = 10
    offset: Offset = 0


class Item(Question):
    model_config = _example(item="Alien")

    item: Id
    user: Id | None = Field(None, description="Adds what this user made of the item.")


class Rated(Question):
    model_config = _example(user="ana", n=10)

    user: Id
    n: Count = 10
    offset: Offset = 0
    text: str = Field(
        default="", max_length=LONGEST_SEARCH, description="Only items that search finds."
    )


class UserScores(Question):
    model_config = _example(n=10)

    n: Count = 100
    offset: Offset = 0


class ItemScores(UserScores):
    level: float = Field(
        default=0.9, gt=0, lt=1, description="The chance that low to high is right."
    )
