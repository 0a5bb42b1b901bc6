"""A fitted detector as JSON values and arrays, which is how a model file keeps it."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from offbeat.dance.boundaries import Rule
from offbeat.dance.coding import blank_catalog
from offbeat.dance.detector import Detector
from offbeat.dance.fitted import FittedDance
from offbeat.dance.learned import Learned
from offbeat.dance.out_of_fold import OutOfFold
from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids
from offbeat.data.links import Links
from offbeat.network import Network
from offbeat.similarity import Similarity

_RULE = "history", "delay", "threshold", "rivals", "shortest", "ignores_skips"
_NETWORK = "network.weights", "network.bias", "network.output"
_TABLES = "filling", "series", "distance", "edges", "kinds", "fine_kinds"


def state_of(fitted: FittedDance) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    detector, learned = fitted.detector, fitted.detector.learned
    values: dict[str, Any] = {
        "rule": dict(zip(_RULE, detector.rule, strict=True)),
        "weights": fitted.weights,
        "ranges": {name: list(span) for name, span in detector.similarity.ranges.items()},
        "pause": fitted.pause,
        "spliced": detector.spliced,
    }
    arrays: dict[str, Any] = dict(zip(("keys", "values"), detector.out_of_fold, strict=True))
    if detector.vectors:
        arrays |= detector.vectors.to_arrays("vectors")
    if learned:
        values["least_contrast"] = learned.least_contrast
        arrays |= dict(zip(_NETWORK, learned.network, strict=True))
        arrays |= {name: getattr(learned, name) for name in _TABLES}
        arrays |= learned.follows.to_arrays("follows")
    return values, arrays


def from_state(
    values: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
    items: Ids,
    catalog: Catalog | None,
) -> FittedDance:
    catalog = blank_catalog(items) if catalog is None else catalog.aligned(items)
    vectors = Links.from_arrays(arrays, "vectors") if "vectors.item" in arrays else None
    weights = dict.fromkeys(catalog.kinds, 0.0) | values["weights"]
    ranges = {name: (low, high) for name, (low, high) in values["ranges"].items()}
    learned = None
    if "filling" in arrays:
        learned = Learned(
            network=Network._make(arrays[name] for name in _NETWORK),
            **{name: arrays[name] for name in _TABLES},
            follows=Links.from_arrays(arrays, "follows"),
            least_contrast=values["least_contrast"],
        )
    detector = Detector(
        Similarity.of(catalog, vectors, weights, ranges),
        Rule._make(values["rule"][name] for name in _RULE),
        OutOfFold(arrays["keys"], arrays["values"]),
        vectors,
        learned,
        values["spliced"],
    )
    return FittedDance(catalog, detector, values["pause"])
