"""A log's types of event, and the role that each has in it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from offbeat.data.event_words import (
    MEANINGS,
    Meaning,
    undone_word,
    usage_of,
    usual_meaning,
    word_key,
)
from offbeat.errors import InputError, LimitError, SettingsError
from offbeat.kernels.types import Bytes, Flags, Floats

#: The roles. A history's item has the highest of its events' roles, and the first four are in
#: order of what they hide: nothing, nothing, the item unless repeats are on, and the item always.
SKIP, INTEREST, TARGET, DISLIKE, UNDO, IGNORE = range(6)
_ROLES: tuple[Meaning, ...] = ("skip", "interest", "target", "dislike", "undo", "ignore")
#: How strongly an event of each role speaks for its item, where no model has learned better.
_WORTH = np.array([0, 0.5, 1, 0, 0, 0], np.float32)
#: The type of the events of a log without types.
UNTYPED = "target"
MOST_TYPES = 200


@dataclass(frozen=True)
class EventTypes:
    """A type's code is its place in `names`, where the log's own come first, by frequency."""

    names: tuple[str, ...]
    meanings: tuple[Meaning, ...]
    #: How many of the names the log has. The others are there for later events.
    logged: int

    @classmethod
    def of(cls, counts: Mapping[str, int], meanings: Mapping[str, str] = {}) -> EventTypes:
        """From how often a log has each word, and the `meanings` that the user gave."""
        given = {word_key(str(word)): _checked(word, each) for word, each in meanings.items()}
        spelling: dict[str, str] = {}
        totals: Counter[str] = Counter()
        for word in sorted(counts, key=lambda word: (-counts[word], word)):
            totals[spelling.setdefault(word_key(word), word)] += counts[word]
        names = sorted(totals, key=lambda word: (-totals[word], word)) or [UNTYPED]
        logged, keys = len(names), set(map(word_key, names))
        # With a name for every role, a later event always has a type to count as.
        spare = {word_key(str(word)): str(word) for word in (*meanings, *_ROLES[:UNDO])}
        names += [word for key, word in spare.items() if key not in keys]
        found = [given.get(word_key(name)) or usual_meaning(name) for name in names]
        if unknown := [name for name, meaning in zip(names, found, strict=True) if not meaning]:
            raise unknown_types(unknown)
        if len(names) > MOST_TYPES:
            raise LimitError(f"there are {len(names):,} event types; the limit is {MOST_TYPES}")
        return cls(tuple(names), cast(tuple[Meaning, ...], tuple(found)), logged)

    @property
    def by_name(self) -> dict[str, Meaning]:
        """Each type's meaning, as `of` takes them."""
        return dict(zip(self.names, self.meanings, strict=True))

    @cached_property
    def roles(self) -> Bytes:
        """Each type's role is its meaning, but interest is the target of a log without one."""
        roles = np.array([*map(_ROLES.index, self.meanings)], np.uint8)
        if "target" not in self.meanings[: self.logged]:
            roles[roles == INTEREST] = TARGET
        return roles

    @cached_property
    def worth(self) -> Floats:
        """Each type's preference, from 0 to 1."""
        return _WORTH[self.roles]

    @cached_property
    def usual(self) -> int:
        """The code of an event without a type: that of the commonest target."""
        return int((self.roles == TARGET).argmax())

    @property
    def has_interests(self) -> bool:
        """Whether the log has items that a user met, and may yet go on to want."""
        return self.logs(INTEREST) or self.logs(SKIP)

    def logs(self, role: int) -> bool:
        """Whether the log has a type with this role."""
        return role in self.roles[: self.logged]

    @cached_property
    def cancels(self) -> Flags:
        """Types × types: which an undo cancels, and which a negative quantity of any other does."""
        cancels = np.eye(len(self.names), dtype=np.bool_)
        for undo in np.flatnonzero(self.roles == UNDO):
            cancels[undo] = self._undone_by(self.names[undo]) & (self.roles < UNDO)
        return cancels

    def code(self, word: str | None) -> int | None:
        """None for a word that is not among the names."""
        return self.usual if word is None else self._codes.get(word_key(word))

    def knows(self, word: str | None) -> bool:
        """Whether `including` takes the word."""
        return word is None or self.code(word) is not None or usual_meaning(word) is not None

    def including(self, words: Iterable[str | None]) -> EventTypes:
        """With the same codes, and further ones for the usual words among `words` that are new."""
        new = {word_key(word): word for word in words if word and self.code(word) is None}
        if not new:
            return self
        if unknown := [word for word in new.values() if not self.knows(word)]:
            raise unknown_types(unknown)
        if len(self.names) + len(new) > 256:
            raise LimitError(f"there are more event types than the limit of {MOST_TYPES}")
        meanings = tuple(map(self._meaning_of_new, new.values()))
        return replace(self, names=(*self.names, *new.values()), meanings=self.meanings + meanings)

    def name_for(self, word: str | None) -> str:
        """The name here of a word or of its synonym, or else the word. In a log without types,
        every target is a synonym."""
        code = self.code(word)
        if word is not None and code is None:
            untyped = UNTYPED in self.names[: self.logged] and usual_meaning(word) == "target"
            code = self._synonym(word)
            code = self.code(UNTYPED) if code is None and untyped else code
        return str(word) if code is None else self.names[code]

    def nearest(self, others: EventTypes) -> Bytes:
        """For each of `others`' types: itself here, or a synonym, or the commonest of its role."""
        codes = []
        for name, meaning in zip(others.names, others.meanings, strict=True):
            code = self.code(self.name_for(name))
            if code is None or self.roles[code] >= UNDO:
                alike = self.roles == min(_ROLES.index(meaning), DISLIKE)
                code = int(alike.argmax()) if alike.any() else self.usual
            codes.append(code)
        return np.array(codes, np.uint8)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {word_key(name): code for code, name in enumerate(self.names)}

    def _synonym(self, word: str) -> int | None:
        usages = [*map(usage_of, self.names)]
        return usages.index(usage) if (usage := usage_of(word)) and usage in usages else None

    def _meaning_of_new(self, word: str) -> Meaning:
        synonym = self._synonym(word)
        return cast(Meaning, usual_meaning(word)) if synonym is None else self.meanings[synonym]

    def _undone_by(self, word: str) -> Flags:
        """The types with the name or the action that an undo names. If the log has none, those of
        that meaning whose own action is not known."""
        usage, key = usage_of(word), undone_word(word_key(word))
        action = usage.action if usage and usage.meaning == "undo" else "undo"
        actions = [each.action if (each := usage_of(name)) else None for name in self.names]
        named = np.array([word_key(name) == key for name in self.names])
        named |= [each == action != "undo" for each in actions]
        found = (named & (self.roles < UNDO))[: self.logged].any()
        if action == "undo":
            return np.array(named if found else self.roles == TARGET)
        vague = [each in MEANINGS or (each is None and not found) for each in actions]
        alike = np.array(self.meanings) == usual_meaning(action)
        return np.array(named | (vague & alike))


def unknown_types(words: list[str]) -> InputError:
    shown = ", ".join(repr(word[:60]) for word in words[:8]) + " and more" * (len(words) > 8)
    return InputError(
        f"unknown event type{'s' * (len(words) > 1)} {shown}; say what each means with "
        "--meaning TYPE=MEANING, where MEANING is target, interest, dislike, undo or ignore"
    )


def _checked(word: str, meaning: str) -> Meaning:
    if (folded := str(meaning).strip().casefold()) not in MEANINGS:
        raise SettingsError(
            f"--meaning {word}={meaning}: the meaning is one of {', '.join(MEANINGS)}"
        )
    return folded


NO_TYPES = EventTypes.of({})
