"""A fitted recommender as the header and arrays of a model file.

The keys are written out here, and in each scorer's `arrays`. To change one, raise
`migrations.FORMAT_VERSION` and add a migration.
"""

from typing import Any, NamedTuple

from offbeat.data.catalog import Catalog
from offbeat.data.event_types import EventTypes
from offbeat.data.histories import Histories
from offbeat.data.ids import Ids
from offbeat.data.links import Links
from offbeat.data.scale import Scale
from offbeat.errors import SettingsError
from offbeat.io.atomic import StrPath, access_of
from offbeat.models import MODELS, model_named
from offbeat.models.base import Arrays, Model
from offbeat.models.baskets import Baskets
from offbeat.models.goal import Goal
from offbeat.models.weighting import Weighting
from offbeat.similarity.content import Content
from offbeat.stored import container
from offbeat.stored.container import array_to_frame, frame_to_array, named, section
from offbeat.stored.fitted import Fitted
from offbeat.stored.migrations import FORMAT_VERSION, migrate
from offbeat.stored.tuning import Point, Tuning
lazy from offbeat.dance import Dance

_POINT = ("adventure", "strength", "ndcg", "coverage", "aggregate_diversity", "budget")
_HISTORIES = ("offsets", "item", "rating", "time", "type", "quantity")


class ModelFile(NamedTuple):
    fitted: Fitted
    #: The settings as they were given, which a new fit starts from.
    model: Model
    weighting: Weighting
    metadata: dict[str, Any]


def write(path: StrPath, contents: ModelFile) -> None:
    fitted, goal, types = contents.fitted, contents.fitted.goal, contents.fitted.types
    header: dict[str, Any] = {
        "given": _settings(contents.model, contents.weighting),
        "used": _settings(fitted.model, fitted.weighting),
        "goal": {
            "accuracy_budget": goal.accuracy_budget,
            "n": goal.n,
            "repeats": goal.repeats,
            "next_item": goal.next_item,
        },
        "scale": fitted.scale,
        "types": {"names": types.names, "meanings": types.meanings, "logged": types.logged},
        "mean_rating": fitted.mean_rating,
        "knows_users": fitted.knows_users,
        "signal_losses": fitted.signal_losses,
        "content_neighbours": list(fitted.content_neighbours),
        "trust": fitted.trust,
        "left_out": fitted.left_out,
        "metadata": contents.metadata,
    }
    arrays: dict[str, Any] = {
        "users": frame_to_array(fitted.users.labels.to_frame("id")),
        "items": frame_to_array(fitted.items.labels.to_frame("id")),
        "popularity": fitted.popularity,
        "fallback": fitted.fallback,
        **named("histories", dict(zip(_HISTORIES, fitted.histories, strict=True))),
        **named("scorer", fitted.scorer.arrays()),
    }
    if fitted.catalog:
        header["catalog"] = {"kinds": fitted.catalog.kinds, "title": fitted.catalog.title}
        arrays["catalog"] = frame_to_array(fitted.catalog.attributes)
    if content := fitted.content:
        header["content"] = {"terms": list(content.terms), "vectors": list(content.vectors)}
        arrays["content.log_price"] = content.log_price
        for at, terms in enumerate(content.terms.values()):
            arrays |= terms.to_arrays(f"content.terms.{at}")
        for at, vectors in enumerate(content.vectors.values()):
            arrays[f"content.vectors.{at}"] = vectors
    for at, links in enumerate(fitted.content_neighbours.values()):
        arrays |= links.to_arrays(f"content_neighbours.{at}")
    if fitted.baskets:
        arrays |= named("baskets", fitted.baskets.to_arrays())
    if fitted.dance:
        header["dance"], learned = fitted.dance.state()
        arrays |= named("dance", learned)
    if tuning := fitted.tuning:
        *points, chosen = (
            dict(zip(_POINT, each, strict=True)) for each in (*tuning.points, tuning.chosen)
        )
        header["tuning"] = {
            "method": tuning.method,
            "lists": tuning.lists,
            "points": points,
            "chosen": chosen,
        }
    if fitted.boosts is not None:
        arrays["boosts"] = fitted.boosts
    container.write(path, FORMAT_VERSION, header, arrays, fitted.file_mode)


def read(path: StrPath) -> ModelFile:
    header, arrays = migrate(*container.read(path, FORMAT_VERSION))
    (model, weighting), types = _from_settings(header["used"]), header["types"]
    users, items = (Ids(array_to_frame(arrays[name])["id"]) for name in ("users", "items"))
    catalog = content = baskets = dance = tuning = None
    if about := header.get("catalog"):
        catalog = Catalog(items, array_to_frame(arrays["catalog"]), about["kinds"], about["title"])
    if about := header.get("content"):
        vectors = {
            name: arrays[f"content.vectors.{at}"] for at, name in enumerate(about["vectors"])
        }
        terms = _views(arrays, "content.terms", about["terms"])
        content = Content(terms, vectors, arrays["content.log_price"])
    if found := section(arrays, "baskets"):
        baskets = Baskets.from_arrays(found)
    if "dance" in header:
        dance = Dance.from_state(header["dance"], section(arrays, "dance"), items, catalog)
    if about := header.get("tuning"):
        *points, chosen = (
            Point(*map(each.get, _POINT)) for each in (*about["points"], about["chosen"])
        )
        tuning = Tuning(about["method"], about["lists"], points, chosen)
    fitted = Fitted(
        model=model,
        weighting=weighting,
        goal=Goal(**header["goal"]),
        scorer=model.restore(section(arrays, "scorer")),
        scale=Scale(*header["scale"]),
        types=EventTypes(tuple(types["names"]), tuple(types["meanings"]), types["logged"]),
        mean_rating=header["mean_rating"],
        users=users,
        items=items,
        catalog=catalog,
        histories=Histories._make(arrays[f"histories/{key}"] for key in _HISTORIES),
        knows_users=header["knows_users"],
        popularity=arrays["popularity"],
        fallback=arrays["fallback"],
        content=content,
        content_neighbours=_views(arrays, "content_neighbours", header["content_neighbours"]),
        trust=header["trust"],
        baskets=baskets,
        left_out=tuple(header["left_out"]),
        dance=dance,
        tuning=tuning,
        boosts=arrays.get("boosts"),
        signal_losses=header["signal_losses"],
        file_mode=access_of([path]),
    )
    return ModelFile(fitted, *_from_settings(header["given"]), header["metadata"])


def _views(arrays: Arrays, key: str, names: list[str]) -> dict[str, Links]:
    return {name: Links.from_arrays(arrays, f"{key}.{at}") for at, name in enumerate(names)}


def _settings(model: Model, weighting: Weighting) -> dict[str, Any]:
    """Settings are kept under their documented names."""
    if MODELS.get(model.name) is not (kind := type(model)):
        raise SettingsError(
            f"{kind.__name__} could not be loaded again; give it a name of its own, and set "
            f"offbeat.models.MODELS[{kind.__name__}.name] = {kind.__name__} to save and load it"
        )
    return {"name": model.name, "settings": model.to_dict(), "weighting": weighting.to_dict()}


def _from_settings(values: dict[str, Any]) -> tuple[Model, Weighting]:
    model = model_named(values["name"]).from_dict(values["settings"])
    return model, Weighting.from_dict(values["weighting"])
