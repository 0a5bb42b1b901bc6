"""Comparing recommenders under a protocol. To add one, give it a line in `PROTOCOLS`."""

import inspect
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from offbeat.errors import SettingsError
from offbeat.evaluation.notes import collected_notes
from offbeat.evaluation.protocols.contexts import evaluate_contexts
from offbeat.evaluation.protocols.paper import reproduce_paper
from offbeat.evaluation.protocols.rated import evaluate_rated
from offbeat.evaluation.protocols.top_n import evaluate_top_n
from offbeat.evaluation.question import TOP_N
from offbeat.evaluation.result import Evaluation
from offbeat.io.log import read_with_items
from offbeat.parallel import before_polars

#: A protocol takes `Interactions`, a `Catalog` or None, and its own options by keyword.
PROTOCOLS: dict[str, Callable[..., Evaluation]] = {
    **{name: partial(evaluate_top_n, name) for name in TOP_N},
    "rated": evaluate_rated,
    "paper": reproduce_paper,
    "contexts": evaluate_contexts,
}


def evaluate(events: Any, items: Any = None, protocol: str = "auto", **options: Any) -> Evaluation:
    """Compare Offbeat with the obvious alternatives on a log.

    Args:
        events: Whatever `offbeat.read` takes, or its result.
        items: Whatever `offbeat.read_items` takes, or its result.
        protocol: `catalog` ranks the whole catalogue; `rated`, only each user's rated test items;
            `next-item` asks for one event at a time; `paper` repeats the UC-BCF paper's
            experiments; `contexts` compares detectors of changes. `auto` is `catalog`, or
            `next-item` where hardly any test user has training events.
        options: The protocol's own. Those of `catalog` and `next-item` are `models` (names,
            models, recommenders, or objects with `fit(events)` and `recommend(histories, n)`),
            `lists` (another tool's), `rules` (for a further row of the first model),
            `n`, `test` (a log in place of a split), `refit_every`,
            `folds`, `core`, `ids_only`, and the keywords of `offbeat.split`.

    Returns:
        The comparison, with its `summary`, its `metrics` and `to_html`.

    Example:
        >>> result = offbeat.evaluate("demo/plays.csv", models=["item-knn", "popular"], n=5)
        >>> result.metrics["model"].to_list()
        ['item-knn', 'popular']
    """
    before_polars("an evaluation")
    run = protocol_taking(protocol, options)
    log = Path(events).name if isinstance(events, str | os.PathLike) else None
    events, items = read_with_items(events, items)
    with collected_notes() as given:
        result = run(events, items, **options)
    notes = dict.fromkeys([*(items.notes if items else ()), *events.notes, *given])
    apart = tuple(note for note in notes if note not in result.method)
    return replace(result, log=log, notes=apart, file_mode=events.file_mode)


def protocol_taking(name: str, options: dict[str, Any]) -> Callable[..., Evaluation]:
    """The protocol of that name, once it is clear that it knows `options`."""
    if name not in PROTOCOLS:
        raise SettingsError(f"there is no protocol {name!r}; choose from {', '.join(PROTOCOLS)}")
    known = list(inspect.signature(PROTOCOLS[name]).parameters)[2:]
    if unknown := [option for option in options if option not in known]:
        name = "catalog" if name == "auto" else name
        raise SettingsError(
            f"the {name} protocol has no option {unknown[0]!r}; it has {', '.join(known) or 'none'}"
        )
    return PROTOCOLS[name]
