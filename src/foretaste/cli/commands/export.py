"""`foretaste export`."""

from typing import Annotated

from foretaste.cli.options.flags import Option
from foretaste.cli.options.models import ModelFile, load_model
from foretaste.cli.options.paths import check_output_folder
from foretaste.cli.output import terminal


def export(
    model_file: ModelFile,
    *,
    folder: Annotated[
        str, Option("--output", "-o", metavar="FOLDER", help="Where to write. Made if needed.")
    ],
) -> None:
    """Write a model as Parquet tables, with SQL that predicts.

    \b
    foretaste export films.ft -o tables
    """
    check_output_folder(folder, ["*.parquet", "predict.sql"], [model_file])
    (model := load_model(model_file)).export(folder)
    formula = " Its predict.sql has the formula." * (model.fitted.rating_model is not None)
    terminal.notice(f"Wrote Parquet tables to {folder}.{formula}")
