"""Boosts and re-rankers. To add a re-ranker, write its file and give it a line in `RERANKERS`."""

from collections.abc import Mapping
from typing import Any

from offbeat.diversity.base import Reranker
from offbeat.diversity.boosts import Boosts
from offbeat.diversity.cover import Cover
from offbeat.diversity.reverse_popularity import ReversePopularity
from offbeat.diversity.within_list import DPP, MMR
from offbeat.errors import SettingsError

RERANKERS: dict[str, type[Reranker]] = {
    reranker.name: reranker for reranker in (Boosts, ReversePopularity, Cover, MMR, DPP)
}


def make_reranker(name: str, settings: Mapping[str, Any]) -> Reranker:
    """From the name and the settings that the command line or a request gives."""
    if name not in RERANKERS:
        raise SettingsError(f"there is no re-ranker {name!r}; choose from {', '.join(RERANKERS)}")
    return RERANKERS[name].from_dict(settings)
