"""From the header and arrays of an earlier format to those of the current one.

A migration sees only JSON values and arrays, never a class, so it holds however the code changes.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

Header = dict[str, Any]
Arrays = dict[str, NDArray[Any]]


def _from_1(header: Header, arrays: Arrays) -> None:
    given = header.pop("asked")
    header["given"] = given["model"] | {"weighting": given["weighting"]}
    header["used"] = header.pop("model") | {"weighting": header.pop("weighting")}
    header["goal"], header["signal_losses"] = given["plan"], None
    # Null stood for "to be tuned", and where a setting was not tuned, for today's default.
    for settings, key in product((header["given"], header["used"]), ("settings", "weighting")):
        settings[key] = {name: value for name, value in settings[key].items() if value is not None}
    renamed = {"lifts": "boosts"}
    renamed |= {
        f"donors.{key}": f"content_neighbours.{key}" for key in ("offsets", "item", "weight")
    }
    for old in renamed.keys() & arrays.keys():
        arrays[renamed[old]] = arrays.pop(old)


def _from_2(header: Header, arrays: Arrays) -> None:
    """Events had no types and no quantities."""
    names = ["target", "skip", "interest", "dislike"]
    header["types"] = {"names": names, "meanings": names, "logged": 1}
    arrays["histories/type"] = np.empty(0, np.uint8)
    arrays["histories/quantity"] = np.empty(0, np.float32)
    if header["used"]["name"] == "blend":
        arrays["scorer/type_roles"] = np.empty(0, np.uint8)
        arrays["scorer/type_column"] = np.full(len(names), -1, np.int32)
        arrays["scorer/type_shares"] = np.empty((len(arrays["popularity"]), 0), np.float32)


def _from_3(header: Header, arrays: Arrays) -> None:
    """New items had one set of neighbours, and the fees were not kept."""
    header["left_out"], header["content_neighbours"], header["trust"] = [], [], {}
    if "content_neighbours.item" in arrays:
        header["content_neighbours"] = ["attributes"]
        for key in ("offsets", "item", "weight"):
            arrays[f"content_neighbours.0.{key}"] = arrays.pop(f"content_neighbours.{key}")
    if "dance" in header:
        _detector_from_3(header, arrays)


def _detector_from_3(header: Header, arrays: Arrays) -> None:
    """The learned detector was a logistic model that flagged each event on its own."""
    about = header["dance"]
    about["rule"] |= {"rivals": 0, "shortest": 1, "ignores_skips": False}
    about["spliced"], about["least_contrast"] = False, -2.0
    model, edges = arrays.pop("dance/model"), arrays.pop("dance/edges")
    arrays["dance/values"] = np.insert(arrays["dance/values"], [2] * 6, 0, axis=1)
    if not about["rule"]["learned"]:
        return
    attributes = len(about["weights"])
    weight, if_absent = model[:, : 10 * (attributes + 1) + 2]
    # What a missing feature added to the log odds now comes from the value that stands in for it.
    weight = np.where(weight == 0, 1e-12, weight)
    learned = {
        "network.weights": np.array([weight], np.float32),
        "network.bias": np.array([about["rule"]["intercept"]], np.float32),
        "network.output": np.ones(1, np.float32),
        "filling": (if_absent / weight).astype(np.float32),
        "series": np.array([0, 1], np.int32),
        "distance": np.array([0, -1], np.int32),
        "edges": np.pad(edges, ((0, 0), (0, 3))),
        "kinds": np.zeros(attributes, np.bool_),
        "fine_kinds": np.zeros(attributes, np.bool_),
        "follows.offsets": np.zeros(len(edges) + 1, np.int64),
        "follows.item": np.empty(0, np.int32),
        "follows.weight": np.empty(0, np.float32),
    }
    arrays |= {f"dance/{name}": array for name, array in learned.items()}


#: The one at place i changes format i + 1 into the next, in place.
_MIGRATIONS: list[Callable[[Header, Arrays], None]] = [_from_1, _from_2, _from_3]
FORMAT_VERSION = len(_MIGRATIONS) + 1


def migrate(version: int, header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    for migration in _MIGRATIONS[version - 1 :]:
        migration(header, arrays)
    return header, arrays
