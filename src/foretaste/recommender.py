"""What rating models and rankers can both do once they are fitted."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import polars as pl

from foretaste.data.attributes import Attributes
from foretaste.data.events import Events
from foretaste.data.ids import UNKNOWN, Ids
from foretaste.data.ratings import Ratings
from foretaste.data.training import ITEMS, SIDE_NAMES, USERS, Described, TrainingData
from foretaste.errors import ForetasteError, counted
from foretaste.fitted import storage
from foretaste.fitted.archive import Archive, Origin, PathLike
from foretaste.fitted.results import to_frame
from foretaste.fitted.state import Fitted
from foretaste.kernels.jit import Array
from foretaste.queries.candidates import pairs_of
from foretaste.queries.fold_in import Newcomer
from foretaste.queries.ordering import Ordering
from foretaste.queries.rank import ranked_pairs
from foretaste.queries.recommend import ListRequest, audience_of, recommendation_blocks
from foretaste.queries.similar import open_to, similar_items, similar_users
from foretaste.queries.update import forgotten, updated
from foretaste.settings import Settings
lazy from foretaste.io.attributes import read_attributes
lazy from foretaste.io.reading import read_events, read_ratings
lazy from foretaste.io.table import NoRowsError
lazy from foretaste.queries.export import export

_COUNTED = "rating", "event", "user", "item"


class NotFittedError(ForetasteError, AttributeError):
    pass


class Recommender(Settings):
    needs_ratings: ClassVar[bool] = False  # true if the training data is the model
    uses_attributes: ClassVar[bool] = False  # if true, ids with only attributes get rows too

    _fitted: Fitted | None = None
    _origin: Origin | None = None  # the file that this fit, or one it was revised from, came from

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dataclass_fields__:
            self._fitted = None  # or a file would hold a fit beside settings that did not make it
        if name == "_fitted":
            self._origin = None
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        """What a fit adds is a comment, so the text still makes the same unfitted model."""
        if (fitted := self._fitted) is None:
            return super().__repr__()
        counts = zip((*fitted.data.sizes, *fitted.data.shape), _COUNTED, strict=True)
        facts = [counted(n, noun) for n, noun in counts if n]
        if fitted.rating_model is not None:
            facts.append(f"ranker {fitted.ranker.spec if fitted.ranker else 'none'}")
        return f"{super().__repr__()}  # fitted: {', '.join(facts)}"

    @property
    def fitted(self) -> Fitted:
        if self._fitted is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit first.")
        return self._fitted

    @property
    def users_(self) -> Array:
        """The users' ids, sorted."""
        return self.fitted.ids[USERS].values

    @property
    def items_(self) -> Array:
        """The items' ids, sorted."""
        return self.fitted.ids[ITEMS].values

    def recommend(
        self,
        users: Any = None,
        n: int = 10,
        *,
        by: str = "relevance",
        allow: Any = None,
        deny: Any = None,
        min_ratings: int = 1,
        where: Any = None,
        novelty: float = 0,
        diversity: float = 0,
        seen: bool = False,
        reasons: int = 0,
    ) -> pl.DataFrame:
        """The best `n` items that the user has not had, for one user, for several, or for all.

        Args:
            by: "relevance" is the ranker's order, which a rating model refines by the chance of a
                high rating; "rating" is the prediction alone.
            allow: The only items that may appear. For each user's own, give `{user: items}` or a
                table of user and item; a user who is not in it then gets no list.
            deny: Items that must not appear, in the same forms.
            min_ratings: Leave out items that fewer users have rated or had. 0 lets new items in.
            where: A Polars expression over the item table, or a dict from a column to a value, a
                list of values or a `(low, high)` pair.
            novelty: From 0 to 1, how much to favour less popular items.
            diversity: From 0 to 1, how much to favour items unlike those above them.
            seen: Whether items that the user has had may appear.
            reasons: Adds `because`: up to this many of the user's own items, which they liked or
                merely had, and which did most to lift the item.
        """
        request = ListRequest.of(
            self.fitted, n, by, allow, deny, min_ratings, where, novelty, diversity, seen, reasons
        )
        first, *rest = map(to_frame, recommendation_blocks(self.fitted, users, request))
        return pl.concat([first, *rest]) if rest else first

    def recommend_in_blocks(
        self, users: Any = None, n: int = 10, **options: Any
    ) -> Iterator[pl.DataFrame]:
        """`recommend`'s table in pieces, for results too large to hold at once."""
        request = ListRequest.of(self.fitted, n, **options)
        return map(to_frame, recommendation_blocks(self.fitted, users, request))

    def rank(self, pairs: Any, *, by: str = "relevance", novelty: float = 0) -> pl.DataFrame:
        """Every pair back, with `recommend`'s score, in the order of its rank within its user.

        Args:
            pairs: A source of users and items, or `{user: items}`.
        """
        ordering = Ordering.of(self.fitted, by, novelty)
        return to_frame(ranked_pairs(self.fitted, pairs_of(pairs), ordering))

    def similar_items(
        self,
        item: Any = None,
        n: int = 10,
        *,
        user: Any = None,
        allow: Any = None,
        deny: Any = None,
        where: Any = None,
    ) -> pl.DataFrame:
        """The `n` items most like one item, or like all of several.

        Args:
            item: With `None`, there is a list for every item, which the column `seed` names.
            user: Leave out what this user has had. The other filters are `recommend`'s.
        """
        fitted = self.fitted
        audience = None if user is None else audience_of(fitted, [user], "Leaving out a user's own")
        return to_frame(
            similar_items(fitted, item, n, open_to(fitted, audience, allow, deny, where))
        )

    def similar_users(self, user: Any, n: int = 10) -> pl.DataFrame:
        """The `n` users most like this one."""
        return to_frame(similar_users(self.fitted, user, n))

    def for_user(self, ratings: Any) -> Newcomer:
        """Someone the model has not seen. The model does not change.

        Args:
            ratings: `{item: rating}`, where `None` is an unrated event, or a list of items.
                Their order is the order of time.
        """
        return Newcomer(self.fitted, ratings)

    def update(
        self, ratings: Any = None, *, events: Any = None, items: Any = None, users: Any = None
    ) -> Self:
        """A new model with more ratings, events and attributes, without a refit.

        Of two ratings of a pair, the later stands. A ranker that was given no ratings takes its
        first argument as events. A source that is empty adds nothing.

        Args:
            items: A table as for `fit`. Its rows are added, or replace the cells that they have.
        """
        fitted, scale = self.fitted, self.fitted.data.scale
        if ratings is events is items is users is None:
            raise ForetasteError("Give update some ratings, events, items or users.")
        logs = [_unless_empty(read_events, events)]
        is_log = scale is None or isinstance(ratings, Events)
        if fitted.rating_model is None and is_log and not isinstance(ratings, Ratings):
            ratings, logs = None, [*logs, _unless_empty(read_events, ratings)]
        elif not isinstance(ratings, Ratings):
            ratings = _unless_empty(read_ratings, ratings, scale=scale)
        new, logs = None, [*filter(None, logs)]
        if logs or (ratings is not None and (len(ratings) or ratings.unrated)):
            self._check_data(new := TrainingData.of(ratings, Events.joined(logs) if logs else None))
        tables = _read_later(fitted, USERS, users), _read_later(fitted, ITEMS, items)
        return self.holding(updated(fitted, new, tables))

    def forget(self, users: Any = None, items: Any = None, *, pairs: Any = None) -> Self:
        """A new model without these users and items, or their ratings and events.

        Args:
            pairs: Single ratings or events to remove: a source of pairs, or `{user: items}`.
        """
        return self.holding(
            forgotten(self.fitted, users, items, None if pairs is None else pairs_of(pairs))
        )

    def save(self, path: PathLike, *, ratings: bool = True) -> None:
        """Write one self-contained file. It holds the ratings and events unless `ratings=False`.

        It refuses to overwrite the file that the model was loaded from if that has changed since.
        """
        if self.needs_ratings and not ratings:
            raise ForetasteError(
                f"{self.name} predicts from the ratings, so its file must hold them."
            )
        archive = Archive(with_ratings=ratings)
        archive.put(model=self.name, settings=self.get_params())
        storage.store(self.fitted, archive)
        self._origin = archive.write(path, self._origin)

    def export(self, folder: PathLike) -> None:
        """Write Parquet tables and, for a rating model, the SQL that predicts from them."""
        export(self.fitted, folder, self._origin.mode if self._origin else 0o666)

    def holding(self, fitted: Fitted, origin: Origin | None = None) -> Self:
        """A model with these settings and the given fit."""
        model = self.with_settings()
        model._fitted, model._origin = fitted, origin or self._origin
        return model

    def _check_data(self, data: TrainingData) -> None:
        """Refuse data that this model would have to ignore."""

    def _training_data(
        self, ratings: Ratings | None, events: Events | None, users: Any, items: Any
    ) -> TrainingData:
        if not (ratings or events):
            what = "events" if ratings is None else "ratings"
            raise ForetasteError(f"There are no {what} to learn from.")
        data = TrainingData.of(ratings, events)
        self._check_data(data)
        data = data.described(read_described(data.ids, users, items))
        return data.with_described_ids()[0] if self.uses_attributes else data


def read_described(known: tuple[Ids, Ids], users: Any, items: Any) -> Described:
    return _read_table(users, "user", known[USERS]), _read_table(items, "item", known[ITEMS])


def _read_table(source: Any, name: str, known: Ids) -> Attributes | None:
    if source is None:
        return None
    attributes = _attributes(source, name)
    if (known.rows(attributes.ids.values) == UNKNOWN).all():
        raise ForetasteError(
            f"No id in the table of {name}s is among the rated {name}s: the table has ids like "
            f"{attributes.ids.values[:1].item()!r}, and the ratings like "
            f"{known.values[:1].item()!r}. Check which column holds the id."
        )
    return attributes


def _read_later(fitted: Fitted, side: int, source: Any) -> Attributes | None:
    """An update's table. All its ids may be new, but they must be of the same kind."""
    name, known = SIDE_NAMES[side], fitted.ids[side]
    table = _unless_empty(_attributes, source, name=name, like=fitted.data.attributes[side])
    is_text = table and table.ids.is_text and not any(map(str.isdecimal, table.ids.values))
    if is_text and not known.is_text:
        raise ForetasteError(
            f"The table of {name}s has ids like {table.ids.values[:1].item()!r}, and the model "
            f"like {known.values[:1].item()!r}. Check which column holds the id."
        )
    return table


def _attributes(source: Any, name: str, like: Attributes | None = None) -> Attributes:
    """Users' columns that nothing learns from, such as addresses, have no place in a model."""
    table = read_attributes(source, about=f"{name}s", like=like)
    return replace(table, unlearned=None) if name == "user" else table


def _unless_empty(read: Callable[..., Any], source: Any, **settings: Any) -> Any:
    try:
        return None if source is None else read(source, **settings)
    except NoRowsError:
        return None
