"""The scorers. To add one, write its file and give it a line in `MODELS`."""

from offbeat.models.base import Model

MODELS: dict[str, type[Model]] = {model.name: model for model in ()}
