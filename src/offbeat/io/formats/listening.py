"""A person's own listening history, from Spotify or Last.fm, as an ordinary play log.

Only the columns named here are kept, so no address, device or user name goes any further.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from offbeat.data.ids import id_column
from offbeat.data.interactions import NO_TIME, SECOND
from offbeat.errors import InputError
from offbeat.io.columns.names import LAST_RESORT, USUAL, matching, name_key
from offbeat.io.columns.times import read_times
from offbeat.io.formats.plays import SHORTEST_LISTEN, read_flags
from offbeat.io.tables.table import Table, counted, tidy

#: The user of a log that is one person's.
OWNER = "me"
_SOURCES = {
    "artist": ["mastermetadataalbumartistname", *USUAL["artist"]],
    "album": ["mastermetadataalbumalbumname", "album", "albumname"],
    "track": ["mastermetadatatrackname", "trackname", "track", "tracktitle", "songname", "song"],
}
_YEAR_2001 = 978_307_200 * SECOND


def as_play_log(table: Table) -> Table | None:
    """The plays in an export, with `artist - track` as the item; None for any other table."""
    columns = table.frame.columns
    found = {role: names[0] for role in _SOURCES if (names := matching(columns, _SOURCES[role]))}
    # lastfmstats.com writes the user's name into the header, as `Date#name`.
    stamps = matching(columns, USUAL["time"]) or [c for c in columns if c.startswith("Date#")]
    if not stamps or not {"artist", "track"} <= found.keys():
        return None
    spotify = name_key(found["track"]) == _SOURCES["track"][0]
    people = [] if spotify else matching(columns, USUAL["user"] + LAST_RESORT["user"])
    others = matching(columns, USUAL["session"] + USUAL["rating"] + USUAL["item"])
    if set(others) - {found["track"]} or (people and "track_mbid" not in columns):
        return None

    played = matching(columns, ["msplayed"])
    time = "end_time" if played and name_key(stamps[0]) in ("ts", "endtime") else "time"
    kept = {
        new: pl.lit(tidy(id_column(table.frame[old]).cast(pl.String))) for new, old in found.items()
    }
    kept |= {"user": pl.col(people[0]) if people else pl.lit(OWNER), time: pl.col(stamps[0])}
    if played:
        kept["ms_played"] = pl.col(played[0])
        skipped = pl.col(played[0]).cast(pl.Float64, strict=False) * 1000 < SHORTEST_LISTEN
        if "skipped" in columns:
            skipped |= pl.lit(read_flags(table, "skipped"))
        if "reason_end" in columns:
            skipped |= pl.col("reason_end").cast(pl.String) == "fwdbtn"
        kept["skipped"] = skipped.fill_null(False)
    plays = replace(table, frame=table.frame.select(**kept))
    plays = replace(plays, frame=plays.frame.with_columns(_dated(plays, time)))
    return _named(_without_overlap(_only_tracks(plays, time), time))


def track_ids(artist: pl.Expr, track: pl.Expr) -> pl.Expr:
    """The id of a track that is known only by name."""
    return pl.concat_str(artist, track, separator=" - ", ignore_nulls=True)


def _dated(plays: Table, time: str) -> pl.Series:
    times = pl.Series(read_times(plays, time)).replace(NO_TIME, None)
    # Last.fm stamps undated plays with a count from 1970.
    undated = (times < _YEAR_2001).fill_null(False) & (times >= _YEAR_2001).any()
    return times.set(undated, None).cast(pl.Datetime("us")).alias(time)


def _only_tracks(plays: Table, time: str) -> Table:
    unknown = (pl.col("artist") == "Unknown Artist") & (pl.col("track") == "Unknown Track")
    reasons = {
        "of podcasts or unknown tracks": pl.col("track").is_null() | unknown.fill_null(False),
        "without a date": pl.col(time).is_null(),
    }
    for reason, unwanted in reasons.items():
        drop = plays.frame.select(unwanted).to_series().to_numpy()
        if drop.all():
            raise InputError(f"{plays.name} holds only plays {reason}")
        if drop.any():
            plays.notes.append(f"Left out {counted(int(drop.sum()), 'play')} {reason}.")
            plays = plays.filter(~drop)
    return plays


def _without_overlap(plays: Table, time: str) -> Table:
    """Successive exports overlap. A play twice in one file is real; in two files it is one play."""
    if not plays.parts:
        return plays
    starts = [start for start, _ in plays.parts]
    part = pl.Series(np.searchsorted(starts, np.arange(plays.frame.height), side="right"))
    play = [name for name in ("user", "artist", "track", time, "ms_played") if name in plays.frame]
    copies = plays.frame.with_columns(part=part).with_columns(
        copy=pl.int_range(pl.len()).over(*play, "part")
    )
    first = copies.select(pl.struct(*play, "copy").is_first_distinct()).to_series().to_numpy()
    if not first.all():
        plays.notes.append(f"Left out {counted(int((~first).sum()), 'play')} that two files share.")
    return plays.filter(first)


def _named(plays: Table) -> Table:
    item = track_ids(pl.col("artist"), pl.col("track"))
    return replace(plays, frame=plays.frame.with_columns(item=item).rename({"track": "track_name"}))
