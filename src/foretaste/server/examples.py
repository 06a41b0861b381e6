"""The schema's examples, rewritten with ids that the served model knows."""

from copy import deepcopy
from typing import Any

from foretaste.data.training import ITEMS
from foretaste.server.served import Served


def with_own_examples(schema: dict[str, Any], served: Served) -> dict[str, Any]:
    """A copy of the schema. The questions' examples name the user "ana" and the item "Alien"."""
    item, labels = served.summary["example_item"], served.model.fitted.labels[ITEMS]
    title = (labels and labels.for_ids([item])[0]) or item
    own = {"ana": served.summary["example_user"], "Alien": item, "alien": title[:40]}
    schema = deepcopy(schema)
    for body in schema["components"]["schemas"].values():
        if "examples" in body:
            body["examples"] = _replaced(body["examples"], own)
    return schema


def _replaced(value: Any, own: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {own.get(key, key): _replaced(each, own) for key, each in value.items()}
    if isinstance(value, list):
        return [_replaced(each, own) for each in value]
    return own.get(value, value)
