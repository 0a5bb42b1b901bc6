"""Boosts and re-rankers. To add a re-ranker, write its file and give it a line in `RERANKERS`."""

from offbeat.diversity.base import Reranker
from offbeat.diversity.boosts import Boosts
from offbeat.diversity.cover import Cover
from offbeat.diversity.reverse_popularity import ReversePopularity
from offbeat.diversity.within_list import DPP, MMR

RERANKERS: dict[str, type[Reranker]] = {
    reranker.name: reranker for reranker in (Boosts, ReversePopularity, Cover, MMR, DPP)
}
