"""`foretaste rank`."""

from typing import Annotated

from foretaste.cli.commands.predict import known_pairs
from foretaste.cli.commands.recommend import STARS
from foretaste.cli.options.flags import Option
from foretaste.cli.options.lists import Order
from foretaste.cli.options.models import ModelFile, load_model
from foretaste.cli.options.reading import PairReading
from foretaste.cli.output.results import Output


def rank(
    model_file: ModelFile,
    *,
    pairs: Annotated[str, Option(metavar="FILE", help="A table of users and items.")],
    order: Order,
    output: Output,
    reading: PairReading,
) -> None:
    """Put each user's given items in order, dropping none.

    \b
    foretaste rank films.ft --pairs candidates.csv -o ranked.csv
    """
    output.check(model_file, pairs)
    model = load_model(model_file)
    asked = known_pairs(model, reading.pairs(pairs), pairs)
    output.show(model.rank(asked, by=order.by, novelty=order.novelty), STARS)
