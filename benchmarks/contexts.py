"""DANCE: how well it finds session ends and changes of kind, its contexts, and its speed."""

import itertools
import logging
import tempfile
import time
import tracemalloc
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import ruptures
import scipy.sparse
from implicit.nearest_neighbours import CosineRecommender

import offbeat
from benchmarks.harness import OFFBEAT, Table, best_time, data, duration, process_cost
from benchmarks.shapes import ordinary
from offbeat.dance.sequences import Sequences
from offbeat.data.ids import Ids
from offbeat.data.interactions import MINUTE, Interactions
from offbeat.metrics.detection import Matches, average_precision
from offbeat.similarity import Similarity

AUDIO = ("duration", "tempo", "mode", "loudness", "energy", "danceability")
MUSIC = dict.fromkeys(AUDIO, "number") | {"artist": "category", "genres": "terms"}
SHOP = {"price": "number", "category": "category", "colour": "category", "page": "number"}
TAGGED = {"artist": "category", "tags": "terms"}
LOGS = ["listening/spliced", "eshop", "listening/natural", "30music"]
PENALTIES = {"linear": np.geomspace(0.3, 12, 12), "rbf": np.geomspace(0.15, 3, 12)}


def load(name, kinds=None):
    """A log, and a catalogue of just the attributes that the comparison uses."""
    if name == "eshop":
        events = offbeat.read(data("eshop", "clicks.csv.gz"), user_col="date", kinds=SHOP)
        return events, replace(events.catalog, kinds=SHOP)
    folder, _, log = name.partition("/")
    kinds = kinds or (MUSIC if log else TAGGED)
    items = offbeat.read_items(data(folder, "tracks.csv.gz"), kinds=kinds)
    return offbeat.read(data(folder, f"{log or 'plays'}.csv.gz")), replace(items, kinds=kinds)


def embedded(catalog):
    """Items as points, for ruptures. Each attribute gets a variance of about 1.

    A name or a term becomes a random direction, since one column each would be far too many.
    """
    packed, random = Similarity.of(catalog).packed, np.random.default_rng(0)
    numbers = packed.numbers.astype(np.float64)
    parts = [np.nan_to_num((numbers - np.nanmean(numbers, 0)) / np.nanstd(numbers, 0))]
    for labels in packed.labels.T:
        parts.append(
            random.normal(0, 0.25, (labels.max() + 1, 16))[labels] * (labels >= 0)[:, None]
        )
    terms = random.normal(0, 0.25, (packed.members.max(initial=0) + 1, 16))[packed.members]
    totals = np.vstack([np.zeros(16), terms.cumsum(axis=0)])
    for first, last in itertools.pairwise(packed.bounds.T):
        parts.append((totals[last] - totals[first]) / np.sqrt(np.maximum(last - first, 1))[:, None])
    return np.hstack(parts)


def breakpoints(points, offsets, kernel, penalty, min_size=1):
    flags = np.zeros(len(points), bool)
    # Left alone, ruptures finds the width of its kernel from every pair of points.
    settings = {"gamma": 1 / (2 * points.var(axis=0).sum())} if kernel == "rbf" else None
    for start, stop in itertools.pairwise(offsets):
        if stop - start > 2 * min_size:
            detector = ruptures.KernelCPD(kernel, min_size=min_size, params=settings)
            found = detector.fit(points[start:stop]).predict(pen=penalty)[:-1]
            flags[start + np.array(found, int)] = True
    return flags


def kernel_cpd(training, test, catalog):
    """An event's score is the number of penalties under which it is a breakpoint.

    The kernel, and the penalty for the flags, are those that do best on the training events.
    """
    points = embedded(catalog)

    def path(log, kernel):
        return np.array(
            [breakpoints(points[log.item], log.offsets, kernel, p) for p in PENALTIES[kernel]]
        )

    log = Sequences.of(training)
    sample, entries = log.sample(10_000)
    later = sample.positions() > 0
    starts = log.session_starts(training, 0)[entries][later]
    paths = {kernel: path(sample, kernel)[:, later] for kernel in PENALTIES}
    kernel = max(paths, key=lambda kernel: average_precision(paths[kernel].sum(axis=0), starts))
    best = np.argmax([Matches.of(flags, starts, starts).f1 for flags in paths[kernel]])
    found = path(Sequences.of(test), kernel)
    return found.sum(axis=0), found[best]


def quality(quick):
    shown = ["average_precision", "precision", "ends_found", "f1", "flagged", "f1_near"]
    heads = ["Average precision", "Precision", "Ends found", "F1", "Flagged", "F1 within one"]
    table = Table("Finding session ends in held-out events", ["Log", "Detector", *heads])
    for name in LOGS[: 1 if quick else None]:
        result = offbeat.evaluate(*load(name), "contexts", detectors={"ruptures": kernel_cpd})
        for detector, *figures in result.metrics.select("detector", *shown).rows():
            table.add(name, detector, *figures)
    return table


def table_2():
    shown = ["ends_found", "skips_found", "peaks", "flagged", "precision"]
    heads = ["Detector", "Ends found", "Skips found", "Peaks", "Flagged", "Precision"]
    table = Table("The paper's Table 2, on the raw listening log", heads)
    result = offbeat.evaluate(*load("listening/plays"), "contexts")
    for row in result.metrics.select("detector", *shown).rows():
        table.add(*row)
    return table


def whole_contexts():
    """A session ends after 15 minutes of silence."""
    heads = ["Contexts", "Median length", "One play cut out of a session", "Plays in “mixed”"]
    table = Table("Contexts on the raw listening log", ["Attributes", *heads])
    events = offbeat.read(data("listening", "plays.csv.gz"))
    tracks = pl.read_csv(data("listening", "tracks.csv.gz"))
    session = np.cumsum(Sequences.of(events).session_starts(events, 15 * MINUTE))
    for name, items in ("all", tracks), ("artist", tracks.select("item", "artist")):
        found = offbeat.Dance().fit(events, items).contexts(events)
        length, mixed = found["length"].to_numpy(), found["description"].to_numpy() == "mixed"
        cut_out = (length == 1) & (np.bincount(session)[session[length.cumsum() - 1]] > 1)
        shares = cut_out.mean(), length[mixed].sum() / len(events)
        table.add(name, len(found), int(np.median(length)), *shares)
    return table


def changes_of_kind(trials=500):
    """Films are drawn from those with a genre; in a pair, from those without the other genre."""
    heads = ["Films", "Five and five: a change within one place", "Ten alike: no change"]
    table = Table("A plain change of genre, asked of ml-1m's model", heads)
    ratings, films = data("ml-1m", "ratings.dat.gz"), data("ml-1m", "movies.dat")
    model = offbeat.Recommender(offbeat.Popular(), None).fit(ratings, films)
    genres, random = model.fitted.catalog.attributes["genres"], np.random.default_rng(0)
    names = genres.explode(empty_as_null=True).drop_nulls().unique().sort()
    having = np.array([genres.list.contains(name).fill_null(False) for name in names])
    plays = np.bincount(model.fitted.histories.item, minlength=len(genres))

    def changes(*parts):
        items = np.concatenate([random.choice(np.flatnonzero(f), n, False) for f, n in parts])
        found = model.contexts(history=model.items.decode(items).to_list())
        return np.flatnonzero(found.events["change"])

    for name, pool in ("any", having), ("rated 200 times or more", having & (plays >= 200)):
        pairs = [(one & ~other, other & ~one) for one, other in itertools.permutations(pool, 2)]
        pairs = [pair for pair in pairs if min(map(np.sum, pair)) >= 5]
        pool = pool[pool.sum(axis=1) >= 10]
        found, quiet = [], []
        for _ in range(trials):
            one, other = pairs[random.integers(len(pairs))]
            found.append((abs(changes((one, 5), (other, 5)) - 5) <= 1).any())
            quiet.append(not len(changes((random.choice(pool), 10))))
        table.add(name, np.mean(found), np.mean(quiet))
    return table


def describing(quick):
    size = 100_000 if quick else 1_000_000
    table = Table(f"The learned detector on {size:,} generated plays", ["Step", "Time"])
    plays, tracks = ordinary(size)
    events, items, dance = offbeat.read(plays), offbeat.read_items(tracks), offbeat.Dance()
    table.add("`fit`", duration(best_time(lambda: dance.fit(events, items), 2, 10)))
    for name in ("detect", "contexts"):
        table.add(f"`{name}`", duration(best_time(partial(getattr(dance, name), events))))
    with tempfile.TemporaryDirectory() as folder:
        log, catalog, out = (f"{folder}/{name}.csv" for name in ("plays", "tracks", "out"))
        plays.write_csv(log)
        tracks.write_csv(catalog)
        command = OFFBEAT, "contexts", log, "--items", catalog, "-o", out
        taken = min(process_cost(*command)[0] for _ in range(2))
        table.add("`offbeat contexts`, from CSV to CSV", duration(taken))
    return table


def batch_speed(events, dance, catalog):
    heads = ["Detector", "Flagged", "Time", "Events/s", "Offbeat's lead"]
    table = Table(f"Batch detection on six numbers, {len(events):,} plays", heads)
    share = dance.detect(events)["change"].mean()
    ours = best_time(lambda: dance.detect(events), runs=9)
    table.add("Offbeat, paper's rule", share, duration(ours), round(len(events) / ours), "")
    log = Sequences.of(events)
    points = embedded(catalog.aligned(events.items))[log.item]
    for kernel, penalties in PENALTIES.items():
        # The fewer breakpoints it keeps, the slower it is, so it has to flag at least our share.
        for penalty in np.geomspace(penalties[-1], penalties[0], 40):
            flagged = breakpoints(points, log.offsets, kernel, penalty, 2).mean()
            if flagged >= share:
                break
        taken = best_time(lambda k=kernel, p=penalty: breakpoints(points, log.offsets, k, p, 2), 9)
        speed, lead = round(len(events) / taken), taken / ours
        name = f"ruptures KernelCPD, {kernel}"
        table.add(name, flagged, duration(taken), speed, f"{lead:.1f}×")
    return table


def scaling(events, dance, quick):
    table = Table("Batch detection as the log grows", ["Events", "Time", "Events/s"])
    for size in (200_000, 2_000_000, *([] if quick else [20_000_000])):
        user = (np.arange(size) // 1000).astype(np.int32)
        users = Ids(pl.Series(range(size // 1000)))
        log = Interactions(users, events.items, user, np.resize(events.item, size))
        taken = best_time(lambda log=log: dance.detect(log))
        table.add(size, duration(taken), round(size / taken))
    return table


def bare_knn_query(events):
    """Seconds for one of implicit's top-10 queries, for a session's items, with no ids."""
    ones = np.ones(len(events))
    sessions = scipy.sparse.csr_matrix((ones, (events.session, events.item)))
    model = CosineRecommender(K=100)
    with warnings.catch_warnings(action="ignore"):  # about a matrix of its own making
        model.fit(sessions, show_progress=False)
    rows = [sessions[row] for row in range(2000)]
    return best_time(lambda: [model.recommend(0, row, 10) for row in rows]) / len(rows)


def stream_cost(stream, items):
    """Seconds per update, and the bytes of the saved state, after the next `items`."""
    start = time.perf_counter()
    for item in items:
        stream.update(item)
    return (time.perf_counter() - start) / len(items), len(stream.to_json())


def stream_speed(quick):
    events, catalog = load("listening/natural")
    last, query = 10_000 if quick else 300_000, bare_knn_query(events)
    heads = ["Detector", "From event", "Update", "Saved state", "Memory growth", "implicit's query"]
    table = Table("One stream update", heads)
    played = events.items.decode(events.item).to_list()
    for detector in ("paper", "learned"):
        dance = offbeat.Dance(detector=detector).fit(events, catalog)
        dance.stream().update(played[0])
        stream, filler = dance.stream(), itertools.cycle(played)
        for position in (50, last // 10, last):
            stream_cost(stream, list(itertools.islice(filler, position - stream.position)))
            taken, saved = min(stream_cost(stream, played[:300]) for _ in range(2))
            tracemalloc.start()
            stream_cost(stream, played[:300])
            grown = tracemalloc.get_traced_memory()[0]
            tracemalloc.stop()
            sizes = f"{saved:,} B", f"{grown:,} B"
            table.add(detector, position, duration(taken), *sizes, duration(query))
    return table


def run(quick):
    logging.getLogger("offbeat").setLevel(logging.WARNING)
    yield quality(quick)
    yield table_2()
    yield whole_contexts()
    yield changes_of_kind()
    yield describing(quick)
    events, catalog = load("listening/plays", dict.fromkeys(AUDIO, "number"))
    events = replace(events.take(Sequences.of(events).row), time=None, duration=None)
    dance = offbeat.Dance(detector="paper").fit(events, catalog)
    yield batch_speed(events, dance, catalog)
    yield scaling(events, dance, quick)
    yield stream_speed(quick)
