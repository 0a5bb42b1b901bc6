"""The scorers. To add one, write its file and give it a line in `MODELS`."""

from offbeat.models.base import Model
from offbeat.models.popular import Popular
from offbeat.models.usage_context import UsageContext

MODELS: dict[str, type[Model]] = {model.name: model for model in (UsageContext, Popular)}
