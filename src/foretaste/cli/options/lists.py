"""The flags that choose and order the items of a list."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from foretaste.cli.options import naming
from foretaste.cli.options.flags import Flags, Option
from foretaste.errors import ForetasteError
lazy from foretaste.models.base import Model
lazy from foretaste.queries.conditions import Not, Range, item_columns

_CONDITION = re.compile(r"\s*(.+?)\s*(>=|<=|!=|==|=|<|>)\s*(.+?)\s*", re.DOTALL)


@dataclass(frozen=True)
class Order(Flags):
    by: Annotated[
        Literal["relevance", "rating"],
        Option(
            metavar="ORDER",
            help="relevance: likely to be picked and rated highly. rating: the prediction alone.",
        ),
    ] = "relevance"
    novelty: Annotated[
        float, Option(metavar="X", help="From 0 to 1: favour less popular items.")
    ] = 0


@dataclass(frozen=True)
class Filters(Flags):
    where: Annotated[
        list[str] | None,
        Option(
            metavar="CONDITION",
            help="On a column of the item table, as in genres=Horror,Thriller, 'year>=1990', "
            "year=1990..1999 or 'genres!=Horror'. Repeat it, and all must hold.",
        ),
    ] = None
    allow: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="Only these items: an id or a title on each line, or columns named for the user "
            "and the item, for each user's own.",
        ),
    ] = None
    deny: Annotated[str | None, Option(metavar="FILE", help="Never these items.")] = None

    def settings(self, model: Model, encoding: str | None = None) -> dict[str, Any]:
        return {
            "where": [_condition(model, text) for text in self.where] if self.where else None,
            "allow": naming.items_listed(model, self.allow, encoding),
            "deny": naming.items_listed(model, self.deny, encoding),
        }


def _condition(model: Model, text: str) -> dict[str, Any]:
    if not (found := _CONDITION.fullmatch(text)):
        raise ForetasteError(
            f"--where takes a condition like genres=Horror or 'year>=1990', not {text!r}. "
            "Quote one that has < or >."
        )
    name, sign, value = found.groups()
    wanted: Any
    if sign[0] in "<>":
        low, high = (value, None) if sign[0] == ">" else (None, value)
        wanted = Range(low, high, len(sign) == 1)
    elif item_columns(model.fitted).has_category(name, value):
        wanted = value
    elif ".." in value:
        low, _, high = value.partition("..")
        wanted = Range(low.strip() or None, high.strip() or None)
    else:
        wanted = [part.strip() for part in re.split("[,|]", value)]
    return {name: Not(wanted) if sign == "!=" else wanted}
