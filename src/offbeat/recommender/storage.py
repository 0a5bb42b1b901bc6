"""A `Fitted` as the header and arrays of a model file."""

from typing import Any

from offbeat.data.catalog import Catalog
from offbeat.data.histories import Histories
from offbeat.data.ids import Ids
from offbeat.data.links import Links
from offbeat.data.scale import Scale
from offbeat.io.model_file import Arrays, array_to_frame, frame_to_array, named, section
from offbeat.models import model_from_dict, model_to_dict
from offbeat.recommender.budget import Tuning
from offbeat.recommender.fitted import Fitted
from offbeat.recommender.weighting import Weighting


def pack(fitted: Fitted) -> tuple[dict[str, Any], Arrays]:
    header: dict[str, Any] = {
        "model": model_to_dict(fitted.model),
        "weighting": fitted.weighting.to_dict(),
        "scale": fitted.scale,
        "mean_rating": fitted.mean_rating,
        "knows_users": fitted.knows_users,
    }
    arrays: dict[str, Any] = {
        "users": frame_to_array(fitted.users.labels.to_frame("id")),
        "items": frame_to_array(fitted.items.labels.to_frame("id")),
        "popularity": fitted.popularity,
        "fallback": fitted.fallback,
        **named("histories", fitted.histories._asdict()),
        **named("scorer", fitted.scorer.arrays()),
    }
    if fitted.catalog:
        header["catalog"] = {"kinds": fitted.catalog.kinds, "title": fitted.catalog.title}
        arrays["catalog"] = frame_to_array(fitted.catalog.attributes)
    if fitted.donors:
        arrays |= fitted.donors.to_arrays("donors")
    if fitted.dance:
        header["dance"], learned = fitted.dance.state()
        arrays |= named("dance", learned)
    if fitted.tuning:
        header["tuning"] = fitted.tuning.to_dict()
    if fitted.lifts is not None:
        arrays["lifts"] = fitted.lifts
    return header, arrays


def unpack(header: dict[str, Any], arrays: Arrays) -> Fitted:
    model = model_from_dict(header["model"])
    users, items = (Ids(array_to_frame(arrays[name])["id"]) for name in ("users", "items"))
    catalog = dance = None
    if "catalog" in header:
        catalog = Catalog(items, array_to_frame(arrays["catalog"]), **header["catalog"])
    if "dance" in header:
        from offbeat.context.dance import Dance

        dance = Dance.from_state(header["dance"], section(arrays, "dance"), items, catalog)
    return Fitted(
        model=model,
        weighting=Weighting.from_dict(header["weighting"]),
        scorer=model.restore(section(arrays, "scorer")),
        scale=Scale(*header["scale"]),
        mean_rating=header["mean_rating"],
        users=users,
        items=items,
        catalog=catalog,
        histories=Histories(**section(arrays, "histories")),
        knows_users=header["knows_users"],
        popularity=arrays["popularity"],
        fallback=arrays["fallback"],
        donors=Links.from_arrays(arrays, "donors") if "donors.item" in arrays else None,
        dance=dance,
        tuning=Tuning.from_dict(header["tuning"]) if "tuning" in header else None,
        lifts=arrays.get("lifts"),
    )
