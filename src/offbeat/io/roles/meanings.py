"""The columns that say what an event meant. Any that could reverse it is used or asked about."""

import re
import shlex
from collections.abc import Mapping

import polars as pl

from offbeat.data.event_words import usage_of, usual_meaning, word_key
from offbeat.errors import InputError
from offbeat.io.columns.names import USUAL, matching, name_key, name_words
from offbeat.io.columns.numbers import as_flags, numbers_among
from offbeat.io.columns.ratings import looks_like_ratings
from offbeat.io.formats.statuses import stands
from offbeat.io.options import NONE
from offbeat.io.roles.choices import Choices
from offbeat.io.tables.table import is_text

#: The type of an event whose own is blank.
BLANK_TYPE = "(blank)"
#: These may hold event types, or say what kind of thing the item is.
_MAYBE_EVENTS = (
    "type kind activity transactiontype ordertype signal reaction response feedback status "
    "watchingstatus mystatus shelf"
).split()
#: A no in one of these may be a dislike, or only the lack of a like.
_VERDICT = re.compile(
    r"(is|has|was|did)?(liked?|loved?|thumbs?(up)?|voted?(up)?|upvoted?|click(ed)?|label|target|y|"
    r"purchased?|bought|buy|ordered|convert(ed)?|conversion|relevant|interacted|interaction|"
    r"interested|watched|viewed|recommend(ed)?|positive|accepted|response|outcome|reward)"
)
#: A yes in one of these is a dislike.
_COMPLAINT = re.compile(
    r"(is|has|was|did)?(disliked?|hated?|thumbs?down|downvoted?|hidden|negative|notinterested)"
)
#: These may hold ratings, or a measure of something else.
VALUES = "eventvalue value preference pref relevance grade".split()
#: How strongly a user took to an item. A 0 says that they did not, and less that they disliked it.
_WEIGHTS = [
    *"weight eventweight strength eventstrength confidence affinity sentiment polarity".split(),
    *"count playcount plays listencount listens views clicks purchases interactions".split(),
    *VALUES,
]
_AMOUNTS = [
    *USUAL["price"],
    *"linetotal lineamount amount productnetrevenue salesvalue sales revenue total".split(),
]
_OF_ALL_USERS = re.compile(r"\b(avg|average|mean|imdb|count|num|number|total|age|content|mpaa)")
_HIGHEST_SCORE = 100
_MOST_TYPES = 30


def choose_event(choices: Choices, meanings: Mapping[str, str]) -> None:
    """The column of event types: by its words where they are known, or else by its name."""
    if not choices.is_open("event"):
        return
    sample, given = choices.sample, {word_key(str(word)) for word in meanings}
    usual, maybe = choices.candidates(USUAL["event"]), choices.candidates(_MAYBE_EVENTS)
    others = [name for name in choices.free if name not in usual + maybe]
    doubtful = []
    for name in usual + maybe + [name for name in others if _glimpses_types(choices, name)]:
        if _holds_statuses(choices, name):
            continue
        words = sample.values(name).unique().cast(pl.String).to_list()
        known = [word for word in words[:1000] if word_key(word) in given or usual_meaning(word)]
        named, all_known = name in usual + maybe, len(known) == len(words)
        if len(known) * 2 >= len(words) and (len(known) > 1 or (all_known and name in usual)):
            return choices.take("event", name, "by its name" if named else "by its words")
        if not named or _describes_a_party(choices, name) or _holds_numbers(choices, name, words):
            continue
        if name in usual or (len(words) <= _MOST_TYPES and _varies_for_an_item(choices, name)):
            doubtful.append(name)
    if doubtful:  # Its words are asked about once they have all been counted.
        choices.take("event", doubtful[0], "by its name")


def choose_rating(choices: Choices) -> None:
    """The column of ratings. One that only may hold them is asked about."""
    if not choices.is_open("rating"):
        return
    if not choices.table.named:
        return _choose_rating_by_place(choices)
    found = [name for name in choices.candidates(USUAL["rating"]) if not _is_average(choices, name)]
    if found:
        highest = _numbers(choices, found[0]).max()
        if (
            name_key(found[0]) == "score"
            and isinstance(highest, float)
            and highest > _HIGHEST_SCORE
        ):
            raise _may_hold_ratings(choices, found[0])
        return choices.take("rating", found[0], "by its name")
    for name in choices.free:
        words = " ".join(name_words(name))
        if re.search(r"\b(rating|stars)\b", words) and not _OF_ALL_USERS.search(words):
            on_a_scale = looks_like_ratings(_numbers(choices, name))
            if on_a_scale and not choices.sample.describes(name, choices.get("item")):
                return choices.take("rating", name, "by its name and its values")
    values, event = choices.candidates(VALUES), choices.get("event")
    if values and event and rating_words(choices.sample.words(event)):
        return choices.take("rating", values[0], "it is the value of the events that rate")
    if choices.given.get("event", NONE) == NONE:
        _refuse_verdicts(choices)
    if values and not choices.shop and not choices.has_several_types:
        numbers = _numbers(choices, values[0])
        if looks_like_ratings(numbers) and numbers.n_unique() > 1 and not (numbers < 0).any():
            raise _may_hold_ratings(choices, values[0])


def choose_signs(choices: Choices) -> None:
    """A weight or an amount, where nothing else says that some rows speak against their item."""
    if "rating" in choices or choices.has_several_types:
        return
    if choices.is_open("rating") and not choices.shop:
        _choose_weight(choices)
    if choices.is_open("amount"):
        _choose_amount(choices)


def rating_words(words: list[str]) -> list[str]:
    """The event types that give a rating."""
    return [word for word in words if (usage := usage_of(word)) and usage.action == "rate"]


def _choose_weight(choices: Choices) -> None:
    for name in choices.candidates(_WEIGHTS):
        lowest = choices.sample.whole.lowest(name)
        if lowest is None or lowest > 0 or not (_numbers(choices, name) > 0).any():
            continue
        if lowest < 0:
            return choices.take("sign", name, "less than 0 is a dislike, and 0 is no event")
        if not _counts_for_item(choices, name):
            return choices.take("count", name, "0 is no event")


def _choose_amount(choices: Choices) -> None:
    """Some shops write a refund with a positive quantity and a negative amount."""
    lowest, quantity = choices.sample.whole.lowest, choices.get("quantity")
    for name in choices.candidates(_AMOUNTS)[:2]:
        numbers = _numbers(choices, name)
        if (numbers < 0).sum() < (numbers > 0).sum() and (lowest(name) or 0) < 0:
            if not quantity or (lowest(quantity) or 0) >= 0:
                choices.take("amount", name, "a negative one marks a return")
            return


def _glimpses_types(choices: Choices, name: str) -> bool:
    """Whether a column of any name holds event types, among which one is decisive."""
    if not is_text(choices.table.frame[name]) or "status" in name_key(name):
        return False
    words = choices.sample.glance(name).unique().head(_MOST_TYPES).to_list()
    meanings = [meaning for word in words if (meaning := usual_meaning(word))]
    decisive = {"target", "dislike", "undo"} & set(meanings)
    return bool(decisive) and len(meanings) * 3 >= len(words) * 2 and "page" not in name_key(name)


def _holds_statuses(choices: Choices, name: str) -> bool:
    """A status tells the fate of its own row, where a type such as `refund` undoes another."""
    if not matching([name], [*USUAL["status"], "state"]):
        return False
    fates = list(map(stands, choices.sample.glance(name).unique().to_list()))
    return choices.shop or False in fates or all(fates)


def _holds_numbers(choices: Choices, name: str, words: list[str]) -> bool:
    """Whether a name such as `feedback` stands over ratings, and not over codes of types."""
    may_be = matching([name], USUAL["rating"]) or _VERDICT.fullmatch(name_key(name))
    flags = as_flags(pl.Series(words)).count()
    return bool(may_be and (flags or _numbers(choices, name).count()))


def _describes_a_party(choices: Choices, name: str) -> bool:
    """Whether a column describes the item, or the user. Only very good evidence clears `event`."""
    sample = choices.sample
    if matching([name], USUAL["event"]) and name_key(name) not in ("action", "eventname"):
        return False
    if sample.describes(name, choices.get("item")):
        return True
    return name_key(name) in ("type", "status") and bool(
        sample.describes(name, choices.get("user"))
    )


def _varies_for_an_item(choices: Choices, name: str) -> bool:
    return choices.sample.describes(name, choices.get("item")) is False


def _counts_for_item(choices: Choices, name: str) -> bool:
    """Whether a column is the item's own count or weight, as of a video's views or a parcel."""
    several = _numbers(choices, name).n_unique() > 2
    return several and choices.sample.describes(name, choices.get("item")) is True


def _is_average(choices: Choices, name: str) -> bool:
    """Whether a column holds each item's mean rating, such as 4.3, and not the user's."""
    between_steps = (_numbers(choices, name).drop_nulls() * 2 % 1 != 0).any()
    return between_steps and bool(choices.sample.describes(name, choices.get("item")))


def _numbers(choices: Choices, name: str) -> pl.Series:
    """Either decimal mark will do for telling what a column holds."""
    values = choices.sample.values(name)
    numbers = numbers_among(choices.table, values, ".")
    return (
        numbers.fill_null(numbers_among(choices.table, values, ","))
        if numbers.null_count()
        else numbers
    )


def _refuse_verdicts(choices: Choices) -> None:
    for name in choices.free:
        key = name_key(name.rpartition(".")[2])
        complaint = _COMPLAINT.fullmatch(key)
        if (
            not (complaint or _VERDICT.fullmatch(key))
            or choices.sample.glance(name).n_unique() > 11
        ):
            continue
        words = choices.sample.words(name)
        flags = dict(zip(as_flags(pl.Series(words, dtype=pl.String)), words, strict=True))
        option = shlex.quote(name)
        if complaint and True in flags:
            no = shlex.quote(flags.get(False, BLANK_TYPE))
            raise InputError(
                f"{choices.table.name}: column {name!r} may mark dislikes; set --event-col "
                f"{option} --meaning {flags[True]}=dislike --meaning {no}=target if it does, "
                "or else --rating-col none"
            )
        if complaint or len(words) < 2:
            continue
        if flags.keys() == {True, False}:
            raise InputError(
                f"{choices.table.name}: a {flags[False]} in column {name!r} may or may not be a "
                f"dislike; set --rating-col {option} or --rating-col none, or leave those rows out "
                f"with --event-col {option} --meaning {flags[True]}=target "
                f"--meaning {flags[False]}=ignore"
            )
        numbers = _numbers(choices, name)
        if (len(numbers) == numbers.count() or {True, False} <= flags.keys()) and key != "y":
            raise _may_hold_ratings(choices, name)


def _may_hold_ratings(choices: Choices, name: str) -> InputError:
    return InputError(
        f"{choices.table.name}: column {name!r} may or may not hold ratings, whose lowest "
        f"is a dislike; set --rating-col {shlex.quote(name)} or --rating-col none"
    )


def _choose_rating_by_place(choices: Choices) -> None:
    free = [name for name in choices.free if choices.table.frame[name].count()]
    name = next((name for name in free if _numbers(choices, name).count()), None)
    if name is None or (numbers := _numbers(choices, name)).drop_nulls().n_unique() <= 1:
        return
    if not looks_like_ratings(numbers):
        raise InputError(
            f"{choices.table.name} has no header, and {name} could hold ratings or counts; set "
            f"--rating-col {name} or --rating-col none, or --layout baskets if it holds items"
        )
    choices.take("rating", name, "its values look like ratings")
