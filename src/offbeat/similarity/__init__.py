"""How alike two items are, by their attributes or their usage vectors."""

from offbeat.similarity.equations import Packed, attribute_similarity, item_similarity
from offbeat.similarity.items import USAGE, Similarity

__all__ = ["USAGE", "Packed", "Similarity", "attribute_similarity", "item_similarity"]
