"""Ratings, weights and labels. Any that could reverse a row's meaning is used or asked about."""

import re
import shlex

import polars as pl

from offbeat.errors import InputError
from offbeat.io.columns.names import USUAL, matching, name_key, name_words
from offbeat.io.columns.numbers import as_flags
from offbeat.io.columns.ratings import looks_like_ratings
from offbeat.io.options import NONE
from offbeat.io.roles.choices import Choices
from offbeat.io.roles.events import BLANK_TYPE, words_for
from offbeat.io.roles.reversals import says_undone

#: A label's name says the same without these words.
_FILLERS = set("is has was did would user item product or flag ind indicator bool binary".split())
#: A no in one of these may be a dislike, or only the lack of a like.
_VERDICT = re.compile(
    r"liked?(disliked?)?|loved?|thumbs?(up)?|voted?(up)?|upvoted?|click(ed)?|label|target|y|"
    r"purchased?|bought|buy|ordered|convert(ed)?|conversion|relevant|interacted|interaction|"
    r"interested|watched|viewed|recommend(ed)?|positive|accepted|response|outcome|reward|"
    r"implicit|enjoyed|satisfied|sentiment|notskipped"
)
#: A yes in one of these is a dislike.
_COMPLAINT = re.compile(r"disliked?|hated?|thumbs?down|downvoted?|hidden|negative|notinterested")
#: Small numbers under these words tell the circumstances of an event.
_CIRCUMSTANCE = re.compile(
    r"\b(id|no|index|unnamed|column|rank|position|pos|order|step|seq\w*|page|slot|fold|split|"
    r"train|test|hour|day|dow|week\w*|month|quarter|season|period|time\w*|episodes?|age|gender|sex|"
    r"lat\w*|lon\w*|lng|offset|tz|device|mobile|platform|channel|source|store|group|variant|"
    r"re(order|peat|watch)\w*|new|first|promo\w*|discount|verified|shuffle|offline|size|"
    r"num|count|hours|minutes|seconds|duration|playtime|price|category|type|context|cluster)\b"
)
#: These may hold ratings, or a measure of something else.
VALUES = "eventvalue value preference pref relevance grade".split()
_GRADES = "rate note mark points satisfaction bewertung calificacion valutazione".split()
#: How strongly a user took to an item. A 0 says that they did not, and less that they disliked it.
_WEIGHTS = [
    *"weight eventweight strength eventstrength confidence affinity sentiment polarity".split(),
    *"count playcount plays listencount listens views clicks purchases interactions".split(),
    *VALUES,
]
_WEIGHT_WORDS = {"weight", "strength", "affinity", "polarity", "preference", "pref"}
_AMOUNTS = [
    *USUAL["price"],
    *"linetotal lineamount amount productnetrevenue salesvalue sales revenue total".split(),
]
_OF_ALL_USERS = re.compile(r"\b(avg|average|mean|imdb|count|num|number|total|age|content|mpaa)")
#: A column with such a name is free only because an option took its role away.
_SET_ASIDE = [*USUAL["user"], *USUAL["session"], *USUAL["quantity"], *USUAL["event"]]
_HIGHEST_SCORE = 100
_MOST_GRADES = 11


def choose_rating(choices: Choices) -> None:
    """The column of ratings. One that only may hold them is asked about."""
    if choices.is_open("rating"):
        (_choose_rating_by_name if choices.table.named else _choose_rating_by_place)(choices)
    if "rating" in choices and "event" not in choices.given and not choices.exporter.closed:
        _refuse_verdicts(choices, beside_ratings=True)


def _choose_rating_by_name(choices: Choices) -> None:
    found = [name for name in choices.candidates(USUAL["rating"]) if not _is_average(choices, name)]
    if found:
        past_any_scale = (choices.sample.numbers(found[0]) > _HIGHEST_SCORE).any()
        if name_key(found[0]) == "score" and past_any_scale:
            raise _may_hold_ratings(choices, found[0])
        return choices.take("rating", found[0], "by its name")
    for name in choices.free:
        words = " ".join(name_words(name))
        if re.search(r"\b(ratings?|stars|overall)\b", words) and not _OF_ALL_USERS.search(words):
            on_a_scale = looks_like_ratings(choices.sample.numbers(name))
            if on_a_scale and not choices.sample.describes(name, choices.get("item")):
                return choices.take("rating", name, "by its name and its values")
    values, event = choices.candidates(VALUES), choices.get("event")
    if values and event and words_for("rate", choices.sample.words(event)):
        return choices.take("rating", values[0], "it is the value of the events that rate")
    if choices.given.get("event", NONE) == NONE:
        _refuse_verdicts(choices)
    if not choices.shop and not choices.has_several_types:
        for name in choices.candidates(VALUES + _GRADES):
            numbers = choices.sample.numbers(name)
            signed = _is_weight(name) and (numbers < 0).any()
            if looks_like_ratings(numbers) and numbers.drop_nulls().n_unique() > 1 and not signed:
                raise _may_hold_ratings(choices, name)


def choose_signs(choices: Choices) -> None:
    """A weight or an amount, where nothing else says that some rows speak against their item."""
    if "rating" in choices:
        return
    if choices.has_several_types:
        return _choose_sign_within_types(choices)
    if choices.is_open("rating") and not choices.shop:
        _choose_weight(choices)
    if choices.is_open("amount") and choices.given.get("quantity") != NONE:
        _choose_amount(choices)
    explained = choices.shop or choices.chosen.keys() & {"event", "sign", "count", "skipped"}
    if choices.is_open("rating") and choices.table.named and not (explained or choices.table.made):
        _refuse_lone_column(choices)


def _is_weight(name: str) -> bool:
    return bool(matching([name], _WEIGHTS) or _WEIGHT_WORDS & {*name_words(name)[-1:]})


def _choose_weight(choices: Choices) -> None:
    for name in choices.candidates(_WEIGHTS) or filter(_is_weight, choices.free):
        lowest = choices.sample.whole.lowest(name)
        if lowest is None or lowest > 0 or not (choices.sample.numbers(name) > 0).any():
            continue
        if lowest < 0:
            return choices.take("sign", name, "less than 0 is a dislike, and 0 is no event")
        if not _counts_for_item(choices, name):
            return choices.take("count", name, "0 is no event")


def _choose_sign_within_types(choices: Choices) -> None:
    """A weight adds to the type only where events of one type, such as votes, have both signs."""
    for name in filter(_is_weight, choices.free if choices.is_open("rating") else ()):
        if choices.shop and matching([name], VALUES):
            continue  # money
        signs = choices.sample.per_group(name, choices.chosen["event"].column)
        if ((signs["lowest"] < 0) & (signs["highest"] > 0)).any():
            return choices.take("sign", name, "less than 0 is a dislike")


def _choose_amount(choices: Choices) -> None:
    """Some shops write a refund with a positive quantity and a negative amount."""
    lowest, quantity = choices.sample.whole.lowest, choices.get("quantity")
    for name in choices.candidates(_AMOUNTS)[:2]:
        numbers = choices.sample.numbers(name)
        if (numbers < 0).sum() < (numbers > 0).sum() and (lowest(name) or 0) < 0:
            if not quantity or (lowest(quantity) or 0) >= 0:
                choices.take("amount", name, "a negative one marks a return")
            return


def _counts_for_item(choices: Choices, name: str) -> bool:
    """Whether a column is the item's own count or weight, as of a video's views or a parcel."""
    several = choices.sample.numbers(name).n_unique() > 2
    return several and choices.sample.describes(name, choices.get("item")) is True


def _is_average(choices: Choices, name: str) -> bool:
    """Whether a column holds each item's mean rating, such as 4.3, and not the user's."""
    between_steps = (choices.sample.numbers(name).drop_nulls() * 2 % 1 != 0).any()
    return between_steps and bool(choices.sample.describes(name, choices.get("item")))


def _refuse_verdicts(choices: Choices, beside_ratings: bool = False) -> None:
    for name in choices.free:
        key = "".join(w for w in name_words(name.rpartition(".")[2]) if w not in _FILLERS)
        keys = key, re.sub("^(is|has|was|did)", "", name_key(name))
        complaint = any(map(_COMPLAINT.fullmatch, keys))
        if not complaint and (beside_ratings or not any(map(_VERDICT.fullmatch, keys))):
            continue
        if choices.sample.glance(name).n_unique() > _MOST_GRADES:
            continue
        words = choices.sample.words(name)
        flags = dict(zip(as_flags(pl.Series(words, dtype=pl.String)), words, strict=True))
        option = shlex.quote(name)
        if complaint and True in flags:
            no = shlex.quote(flags.get(False, BLANK_TYPE))
            raise InputError(
                f"{choices.table.name}: column {name!r} may mark dislikes; set --event-col "
                f"{option} --meaning {flags[True]}=dislike --meaning {no}=target if it does, "
                f"or else --{'event' if beside_ratings else 'rating'}-col none"
            )
        if complaint or len(words) < 2:
            continue
        if flags.keys() == {True, False}:
            raise _may_hold_labels(choices, name, flags[True], flags[False])
        numbers = choices.sample.numbers(name)
        if (len(numbers) == numbers.count() or {True, False} <= flags.keys()) and key != "y":
            raise _may_hold_ratings(choices, name)


def _may_hold_ratings(choices: Choices, name: str) -> InputError:
    return InputError(
        f"{choices.table.name}: column {name!r} may or may not hold ratings, whose lowest "
        f"is a dislike; set --rating-col {shlex.quote(name)} or --rating-col none"
    )


def _may_hold_labels(choices: Choices, name: str, yes: str, no: str) -> InputError:
    option = shlex.quote(name)
    return InputError(
        f"{choices.table.name}: a {no} in column {name!r} may or may not be a dislike; set "
        f"--rating-col {option} or --rating-col none, or leave those rows out with "
        f"--event-col {option} --meaning {yes}=target --meaning {no}=ignore"
    )


def _refuse_lone_column(choices: Choices) -> None:
    """The only column beside user, item and time is often what the user thought, by any name."""
    sample = choices.sample
    spare = [name for name in choices.free if sample.table.frame[name].count()]
    spare = [name for name in spare if not re.fullmatch(r"(column1|unnamed0)", name_key(name))]
    if len(spare) != 1 or _CIRCUMSTANCE.search(" ".join(name_words(name := spare[0]))):
        return
    if _is_weight(name) or says_undone(name) or matching([name], _SET_ASIDE):
        return
    numbers, few = sample.numbers(name), pl.Series(sample.some_words(name), dtype=pl.String)
    flags = dict(zip(as_flags(few), few, strict=True))
    signed = (numbers > 0).any() and (sample.whole.lowest(name) or 0) < 0
    graded = not numbers.null_count() and len(few) > 2 and looks_like_ratings(numbers)
    if not (signed or graded or flags.keys() == {True, False}):
        return
    if any(sample.describes(name, choices.get(party)) for party in ("item", "user")):
        return
    if signed or graded:
        raise _may_hold_ratings(choices, name)
    raise _may_hold_labels(choices, name, flags[True], flags[False])


def _choose_rating_by_place(choices: Choices) -> None:
    sample = choices.sample
    numeric = (name for name in choices.free if sample.numbers(name).count())
    numeric = (name for name in numeric if not sample.counts_rows(name))
    if not (name := next(numeric, None)) or sample.numbers(name).drop_nulls().n_unique() <= 1:
        return
    if looks_like_ratings(sample.numbers(name)):
        choices.take("rating", name, "its values look like ratings")
    elif not choices.has_several_types:
        raise InputError(
            f"{choices.table.name} has no header, and {name} could hold ratings or counts; set "
            f"--rating-col {name} or --rating-col none; or else --layout baskets if it holds "
            "items, or --layout matrix if each column is an item"
        )
