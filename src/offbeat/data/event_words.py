"""The usual words for what a person did with an item, and what each means."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

#: A skip is a dislike's weaker form.
Meaning = Literal["target", "interest", "dislike", "skip", "undo", "ignore"]
MEANINGS: tuple[Meaning, ...] = get_args(Meaning)

#: For each meaning, its actions and the words for each, as `word_key` spells them.
_WORDS: dict[Meaning, dict[str, str]] = {
    "target": {
        "purchase": "(purchase|order|transaction|checkout)(d|s|ed)?(complete|completed|placed)|"
        "(completed?|placed?)(purchase|order|payment)|purchase[ds]?|order(ed|s)?|transactions?|"
        "buys?|bought|sales?|sold|paid|conversion|booking|booked|rent(al|ed)?|invoice|payment",
        "play": "play(ed|s)?|listen(ed|s)?|stream(ed|s)?|scrobbled?|watch(ed)?|read|"
        "(currently)?(read|watch)ing|"
        "(play(back)?)?(completed?|finish(ed)?)|playend(ed)?",
        "like": "like[ds]?|loved?|(thumbs?|voted?)?up|upvoted?|positive|👍|accepted|"
        "star(red)?|swiped?right|superlike",
        "rate": "rat(e|ed|ing)|review(ed)?",
        "comment": "comment(ed|s)?",
        "bookmark": "bookmark(ed|s)?",
        "download": "download(ed|s)?|install(ed|s)?",
        "subscribe": "subscribed?",
    },
    "interest": {
        "view": "view(ed|s)?(details?)?|details?(page)?(view(ed)?)?|pv|browsed?|visit(ed)?|"
        "(pdp|(product|item)(details?)?page)(view(ed)?)?|open(ed)?|quickview|preview(ed)?",
        "click": "click(ed|s|out|through)?|select(ed)?|tap(ped)?",
        "cart": "(add(ed)?)?(shopping)?(carts?|basket|bag)(add(ed)?)?|add(ed)?",
        "wishlist": "(add(ed)?)?(wish|watch)list(add(ed)?|ed)?|saved?(forlater)?|"
        "(to|(want|plan)(to)?)(read|watch)|"
        "(add(ed)?)?(fav|favou?rite[ds]?)",
        "checkout": "(begin|start(ed)?|initiate)?checkout(start(ed)?)?|add(payment|shipping)info",
        "start": "(play(back)?)?start(ed)?",
        "neutral": "neutral",
        "follow": "follow(ed|s)?",
        "share": "share[ds]?",
    },
    "dislike": {
        "dislike": "dislike[ds]?|(thumbs?|voted?)?down|downvoted?|negative|👎|hated?|rejected|"
        "swiped?left|hide|hidden|ban(ned)?|block(ed)?|"
        "notinterested|dismiss(ed)?"
    },
    "skip": {"skip": "skip(ped|s)?|pass|dropped|didnotfinish|dnf"},
    "ignore": {
        "ignore": "impressions?|shown?|displayed|search(ed|es)?|page|screen|scroll(ed)?|"
        "(home|category|shoppingcart)?(page|screen)(view(ed|s)?)|"
        "(view|select)(list|cart|category|promotion|searchresults)|"
        "(list|cart|category|collection|promotion)(view(ed)?|clicked)|sessionstart|firstvisit|"
        "userengagement|log(in|out)|signup|paused?|resumed?|seek"
    },
}
_FILLERS = r"\b(products?|items?|content|track|song|video|article|event|created|to|from|the)\b"
#: Undoing words that do not say what they undo, by the action that they do undo.
_UNDOING = {
    "purchase": "(order|purchase)?(refund(ed|s)?|return(ed|s)?|cancel(l?ed|lation)?|chargeback|"
    "credit(note|memo))"
    "(order|purchase)?",
    "cart": "removed?",
}
_UNDOES_A_WORD = re.compile("(?:un|undo|removed?|deleted?)(.+)|(.+?)(?:removed?|deleted?)")


class Usage(NamedTuple):
    """What a word usually means. Synonyms share an `action`; an undo has that which it undoes."""

    meaning: Meaning
    action: str


def word_key(word: str) -> str:
    """One spelling for `AddToCart`, `add_to_cart` and `Add to cart`."""
    if re.fullmatch(r"-?[\d.]+", word):
        return word  # -1 is not 1
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", word).casefold()) or word


def usual_meaning(word: str) -> Meaning | None:
    """None for a word that is not known."""
    return usage.meaning if (usage := usage_of(word)) else None


@lru_cache(1024)
def usage_of(word: str) -> Usage | None:
    """None for a word that is not known."""
    key = word_key(word)
    if key in MEANINGS:
        return Usage(key, key)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", word).casefold()
    bare = re.sub("^(product|item)|(?<=add)to|(?<=added)to|(?<=remove)from|item$", "", key)
    for text in (key, word_key(re.sub(_FILLERS, "", spaced)), bare):
        for action, pattern in _UNDOING.items():
            if re.fullmatch(pattern, text):
                return Usage("undo", action)
        if usage := _listed(text):
            return usage
        if (rest := undone_word(text)) and (usage := _listed(rest)):
            return usage if usage.meaning == "ignore" else Usage("undo", usage.action)
    return None


def undone_word(key: str) -> str | None:
    """`wish` for `unwish` and `removewish`."""
    return found[1] or found[2] if (found := _UNDOES_A_WORD.fullmatch(key)) else None


def _listed(key: str) -> Usage | None:
    for meaning, actions in _WORDS.items():
        for action, pattern in actions.items():
            if re.fullmatch(pattern, key):
                return Usage(meaning, action)
    return None
