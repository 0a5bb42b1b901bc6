"""`offbeat predict`."""

from typing import Annotated

import typer

from offbeat.cli.model_options import ModelFile, open_model
from offbeat.cli.output import Output, present


def predict(
    model: ModelFile,
    pairs: Annotated[str, typer.Argument(metavar="PAIRS", help="A table of users and items.")],
    output: Output = None,
) -> None:
    """Predict the rating that each user would give each item."""
    present(open_model(model, output, None, pairs).predict(pairs), output)
