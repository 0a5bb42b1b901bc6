"""A generated music service, with known tastes and known changes of context.

Each genre's tracks lie on a circle, artist by artist, and take up room in proportion to their
popularity. A listener has a few genres and a favourite spot in each. A context is a run of plays
around one such spot, and a session is one or more contexts.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from offbeat.errors import OutputError, SettingsError
from offbeat.kernels.types import Doubles, Flags, Longs
from offbeat.parallel import run_all
from offbeat.synthetic.names import artist_names, track_titles
from offbeat.synthetic.shop import generate_orders

#: Each genre's styles, then its usual tempo, energy, danceability and acousticness.
_GENRES = {
    "pop": (("synth-pop", "indie pop", "dance pop"), 116, 0.68, 0.74, 0.20),
    "rock": (("garage rock", "post-rock", "surf rock"), 134, 0.80, 0.44, 0.12),
    "hip hop": (("boom bap", "trap", "lo-fi"), 90, 0.62, 0.84, 0.14),
    "electronic": (("house", "techno", "breakbeat"), 126, 0.86, 0.80, 0.04),
    "folk": (("americana", "sea shanty", "bluegrass"), 100, 0.30, 0.46, 0.84),
    "jazz": (("bebop", "swing", "fusion"), 144, 0.40, 0.56, 0.70),
    "soul": (("funk", "gospel", "neo-soul"), 102, 0.54, 0.68, 0.42),
    "metal": (("doom", "thrash", "sludge"), 164, 0.94, 0.28, 0.03),
    "classical": (("baroque", "chamber", "minimalism"), 82, 0.14, 0.20, 0.95),
    "ambient": (("drone", "new age", "field recording"), 66, 0.10, 0.14, 0.52),
}
_TRUTH = ["context", "change", "recurring"]
_TRACKS_PER_ARTIST = 8
_BLOCK_EVENTS = 500_000
_NEW_YEAR, _HOUR, _YEAR = 1_735_689_600, 3_600, 365 * 86_400  # in seconds; the year is 2025


@dataclass(frozen=True, eq=False)
class MusicData:
    """A generated log, its catalogue, and the truth behind it."""

    #: user, item, rating, time, session: by user, oldest first.
    plays: pl.DataFrame
    #: item, title, artist, genres (a list), four audio features, price, stock.
    tracks: pl.DataFrame
    #: context, change, recurring: one row for each of `plays`. A user's first play is not a change.
    #: Contexts around the same spot have one `recurring`, the number of their genre.
    truth: pl.DataFrame
    seed: int

    @cached_property
    def orders(self) -> pl.DataFrame:
        """The order export of a small gift shop, which has nothing to do with the music."""
        return generate_orders(seed=self.seed)


def generate(
    users: int = 2_000,
    items: int = 3_000,
    events: int = 150_000,
    seed: int = 0,
    repeats: float = 0.25,
) -> MusicData:
    """A log of exactly this size. The same arguments give the same data.

    A share `repeats` of the plays is free to return to a track that the listener has played.
    """
    generator = _Generator(users, items, events, seed, repeats)
    log = pl.concat(run_all(generator.plays, generator.blocks, "Generating"))
    return MusicData(log.drop(_TRUTH), generator.tracks, log.select(_TRUTH), seed)


def write_parts(
    folder: Path, users: int, items: int, events: int, seed: int = 0, repeats: float = 0.25
) -> pl.DataFrame:
    """Write the plays of `generate` to a new folder of Parquet files, and return the tracks.

    Each file holds whole users, and only a few are in memory at a time.
    """
    generator = _Generator(users, items, events, seed, repeats)

    def write(block: tuple[int, int]) -> None:
        plays = generator.plays(block).drop(_TRUTH)
        plays.write_parquet(folder / f"part-{block[0]:010}.parquet", compression="lz4")

    try:
        folder.mkdir(parents=True)
        run_all(write, generator.blocks, "Generating")
    except OSError as error:
        raise OutputError(f"cannot write {folder}: {error.strerror or error}") from None
    return generator.tracks


class _Generator:
    """The catalogue and each listener's number of plays, from which any block of users follows."""

    def __init__(self, users: int, items: int, events: int, seed: int, repeats: float) -> None:
        if not (1 <= users <= events and items >= 100 and seed >= 0 and 0 <= repeats <= 1):
            raise SettingsError(
                "a sample needs a user, an event for each user, 100 items, a seed of 0 or more "
                "and repeats from 0 to 1"
            )
        rng = np.random.default_rng(seed)
        self.seed, self.repeats = seed, repeats
        # The tracks past `played` are new releases, which nobody has heard yet.
        self.played = items - min(items // 100, 30)
        artist = np.arange(items) // _TRACKS_PER_ARTIST
        artist[self.played :] = rng.integers(artist[self.played - 1], size=items - self.played)
        artists = int(artist.max()) + 1
        genre = artist * len(_GENRES) // artists

        # The larger a catalogue, the more of it is obscure.
        fame = np.log(items) ** 2 / 32 * np.clip(rng.normal(size=artists), -3, 3)
        appeal = fame[artist] - 1.2 * np.log1p(np.arange(items) % _TRACKS_PER_ARTIST)
        weight, of_played = np.exp(appeal[: self.played]), genre[: self.played]
        #: Where each track's arc ends. Genre g's circle runs from g to g + 1.
        self.arcs = np.cumsum(weight / np.bincount(of_played, weight)[of_played])
        self.quality = 0.12 * (appeal - appeal.mean()) / appeal.std() + rng.normal(0, 0.35, items)
        self.seconds = rng.integers(140, 330, items)
        self.ids = "t" + pl.Series(rng.permutation(items) + 1).cast(pl.String)
        self.tracks = _tracks(self.ids, artist, genre, rng)

        least = max(1, min(20, events // users // 4))
        activity = np.minimum(rng.lognormal(0, 1.25, users), max(1, items * users / events / 2))
        self.lengths = least + rng.multinomial(events - least * users, activity / activity.sum())
        cuts = np.cumsum(self.lengths).searchsorted(np.arange(0, events, _BLOCK_EVENTS))
        self.blocks = list(pairwise(sorted({*cuts.tolist(), users})))

    def plays(self, block: tuple[int, int]) -> pl.DataFrame:
        """The plays and the truth of the users from `block[0]` up to `block[1]`."""
        rng = np.random.default_rng([self.seed, *block])
        lengths = self.lengths[slice(*block)]
        user = np.repeat(np.arange(len(lengths)), lengths)
        first = np.cumsum(lengths) - lengths
        opens = _context_starts(first, len(user), rng)
        context = np.cumsum(opens) - 1
        genre, spot = _moods(user[opens], lengths, rng)

        # Most plays are near the listener's spot, and a few are anywhere in the genre.
        stray = rng.standard_cauchy(len(user))
        place = genre[context] + (spot[context] + 0.05 * stray) % 1
        item = np.minimum(self.arcs.searchsorted(place), self.played - 1)
        fresh = rng.random(len(user)) >= self.repeats
        item[fresh] = _next_unheard(user[fresh], item[fresh], self.played)

        liking = self.quality[item] + rng.normal(3.8, 0.35, len(lengths))[user]
        liking += rng.normal(0, 0.55, len(user)) - 0.3 * np.minimum(np.abs(stray), 4)
        resumes = opens & (rng.random(len(user)) < 0.6)
        resumes[first] = True
        position = np.arange(len(user)) - first[user]
        sessions = np.cumsum(resumes)
        time = _times(user, first, resumes, self.seconds[item], rng)
        return pl.DataFrame(
            {
                "user": user + block[0] + 1,
                "item": self.ids.gather(item),
                "rating": np.clip(np.rint(liking + 0.3), 1, 5).astype(np.int8),
                "time": pl.Series(time * 1_000_000).cast(pl.Datetime("us")),
                "session": (sessions - sessions[first][user] + 1).astype(np.int32),
                "context": (context - context[first][user]).astype(np.int32),
                "change": opens & (position > 0),
                "recurring": genre[context].astype(np.int8),
            }
        )


def _tracks(ids: pl.Series, artist: Longs, genre: Longs, rng: np.random.Generator) -> pl.DataFrame:
    items, artists = len(ids), int(artist.max()) + 1
    usual = np.array([values[1:] for values in _GENRES.values()])[genre]
    spread = rng.normal(size=(artists, 4))[artist] + rng.normal(size=(items, 4))
    sound = usual + spread * [4, 0.04, 0.04, 0.04]
    shares = np.clip(sound[:, 1:], 0, 1).round(2).T
    styles = pl.Series([[name, style] for name, values in _GENRES.items() for style in values[0]])
    tracks = pl.DataFrame(
        {
            "item": ids,
            "title": track_titles(items, rng),
            "artist": artist_names(artists, rng).gather(artist),
            "genres": styles.gather(artist * len(styles) // artists),
            "tempo": sound[:, 0].round().astype(np.int64),
            **dict(zip(("energy", "danceability", "acousticness"), shares, strict=True)),
            "price": rng.choice([0.69, 0.99, 1.29, 1.99, 4.99, 7.99], items),
            "stock": rng.integers(1, 60, items) * (rng.random(items) > 0.1),
        }
    )
    return tracks.sort(pl.col("item").str.slice(1).cast(pl.Int64))


def _context_starts(first: Longs, events: int, rng: np.random.Generator) -> Flags:
    """Contexts last four plays or more, except at the ends of a user's log."""
    starts = np.cumsum(3 + rng.geometric(0.18, events // 4 + 1))
    opens = np.zeros(events, np.bool_)
    opens[starts[starts < events]] = True
    for offset in (1, 2, 3):
        opens[np.minimum(first + offset, events - 1)] = False
    opens[first] = True
    return opens


def _moods(user: Longs, lengths: Longs, rng: np.random.Generator) -> tuple[Longs, Doubles]:
    """Each context's genre, which is never that of the one before, and the spot within it."""
    shape = (len(lengths), len(_GENRES))
    favourites = np.argsort(0.3 * np.arange(len(_GENRES)) - rng.gumbel(size=shape))
    breadth = np.clip(np.log2(lengths / 8), 2, len(_GENRES)).astype(np.int64)[user]
    genre = favourites[user, np.cumsum(rng.integers(1, breadth)) % breadth]
    # A listener's spots are related, so taste in one genre says something about the others.
    spots = rng.random((len(lengths), 1)) + rng.normal(0, 0.1, shape)
    return genre, spots[user, genre]


def _next_unheard(user: Longs, item: Longs, items: int) -> Longs:
    """Move each repeated play on to the next track that its user has not drawn."""
    row = np.arange(len(user))
    # Sorting by a key that ends in the row is a stable sort, and quicker than asking for one.
    order = np.sort((user * items + item) * len(row) + row) % max(len(row), 1)
    apart = user * (items + len(row))
    moved = np.empty_like(item)
    moved[order] = (np.maximum.accumulate(apart + item[order] - row) + row - apart) % items
    return moved


def _times(
    user: Longs, first: Longs, resumes: Flags, seconds: Longs, rng: np.random.Generator
) -> Longs:
    """When each play starts: back to back within a session, with sessions spread over a year."""
    pause = np.zeros(len(user))
    pause[resumes] = rng.exponential(size=resumes.sum())
    step = np.roll(seconds, 1) + 2 * _HOUR * resumes
    idle = np.maximum(_YEAR - np.add.reduceat(step, first), 0)
    pauses = np.add.reduceat(pause, first) + rng.exponential(size=len(first))
    step += (pause * (idle / pauses)[user]).astype(np.int64)
    clock = np.cumsum(step)
    return np.asarray(_NEW_YEAR + clock - (clock - step)[first][user])
