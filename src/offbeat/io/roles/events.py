"""The column that says what happened: a view, a purchase, a dislike."""

from collections.abc import Mapping

import polars as pl

from offbeat.data.event_words import usage_of, usual_meaning, word_key
from offbeat.io.columns.names import USER_NOUNS, USUAL, matching, name_key, name_words
from offbeat.io.columns.numbers import as_flags
from offbeat.io.columns.ratings import without_scale
from offbeat.io.formats.statuses import stands
from offbeat.io.roles.choices import Choices
from offbeat.io.tables.table import is_text

#: The type of an event whose own is blank.
BLANK_TYPE = "(blank)"
#: These may hold event types, or say what kind of thing the item is.
_MAYBE_EVENTS = (
    "type kind activity transactiontype txntype ordertype saletype doctype documenttype signal "
    "reaction response feedback vote thumb thumbs swipe decision status watchingstatus mystatus "
    "readstatus shelf"
).split()
_AGAINST = {"dislike", "skip", "undo"}
#: Under these names, `search`, `paid` or `returns` is where the user was or came from.
_PLACES = {"page", "screen", "source", "channel", "medium", "referrer"}
_MOST_TYPES = 30
#: So many items do not each keep to one type of event by chance.
_MANY_ITEMS = 20


def choose_event(choices: Choices, meanings: Mapping[str, str]) -> None:
    """By its words where most are known. Or else by its name, or by one word against an item."""
    if not choices.is_open("event"):
        return
    given = {word_key(str(word)) for word in meanings}
    usual = choices.candidates(USUAL["event"])
    graded = choices.candidates(USUAL["rating"]) if choices.is_open("rating") else []
    named = list(dict.fromkeys(usual + choices.candidates(_MAYBE_EVENTS) + graded))
    others = [name for name in choices.free if name not in named and _has_usual_word(choices, name)]
    doubtful = []
    for name in named + others:
        if _holds_statuses(choices, name) or (name not in usual and _holds_ratings(choices, name)):
            continue
        words = choices.sample.some_words(name)
        known = [word for word in words if word_key(word) in given or usual_meaning(word)]
        found = set(map(usual_meaning, known))
        reason = "by its name" if name in named else "by its words"
        decisive = {"dislike"} if {*name_words(name)} & _PLACES else {"target", *_AGAINST}
        if name not in named and not found & decisive:
            continue
        most = len(known) >= len(words) * (1 / 2 if name in named else 2 / 3)
        if most and (len(known) > 1 or (known == words and name in usual)):
            return choices.take("event", name, reason)
        if name in usual + graded:
            doubtful += [(name, reason)] * (not _is_an_attribute(choices, name))
        elif (name in named or found & _AGAINST) and _varies_freely(choices, name, words):
            doubtful.append((name, reason))
    if doubtful:  # Its words are asked about once they have all been counted.
        choices.take("event", *doubtful[0])


def words_for(action: str, words: list[str], undone: bool = False) -> list[str]:
    """Those of a log's types that stand for an action, such as `rate`, or for undoing it."""
    usages = ((word, usage) for word in words if (usage := usage_of(word)))
    return [w for w, each in usages if each.action == action and (each.meaning == "undo") == undone]


def _has_usual_word(choices: Choices, name: str) -> bool:
    """Whether a column of any name has few values, and an event's word among them."""
    sample, item = choices.sample, choices.get("item")
    if not is_text(choices.table.frame[name]) or {*name_words(name)} & {*USER_NOUNS.split()}:
        return False
    words = {*sample.spread(name)}
    if len(words) > _MOST_TYPES or "status" in name_key(name) or not any(map(usage_of, words)):
        return False
    return not (item and sample.describes(name, item) and sample.count(item) > _MANY_ITEMS)


def _holds_statuses(choices: Choices, name: str) -> bool:
    """A status tells the fate of its own row, where a type such as `refund` undoes another."""
    if not matching([name], [*USUAL["status"], "state"]):
        return False
    fates = list(map(stands, choices.sample.glance(name).unique().to_list()))
    return choices.shop or False in fates or all(fates)


def _holds_ratings(choices: Choices, name: str) -> bool:
    """Whether a name such as `feedback` stands over ratings, and not over codes of types."""
    if not matching([name], [*USUAL["rating"], "vote", "thumb", "thumbs", "response"]):
        return False
    if choices.table.frame[name].dtype.is_numeric():
        return True
    few = pl.Series(choices.sample.some_words(name), dtype=pl.String)
    return bool(as_flags(few).count() or without_scale(few).str.contains(r"\d").any())


def _is_an_attribute(choices: Choices, name: str) -> bool:
    """`Action` may be a genre's flag, `rating` an age limit, and `event name` a concert."""
    key = name_key(name)
    flags = key == "action" and as_flags(choices.sample.glance(name)).count()
    return bool(
        (flags or key in ("eventname", "rating"))
        and choices.sample.describes(name, choices.get("item"))
    )


def _varies_freely(choices: Choices, name: str, words: list[str]) -> bool:
    """Whether a column has few values, which belong neither to the item nor to the user."""
    sample = choices.sample
    if len(words) > _MOST_TYPES or sample.describes(name, choices.get("item")) is not False:
        return False
    return name_key(name) not in ("type", "status") or not sample.describes(
        name, choices.get("user")
    )
