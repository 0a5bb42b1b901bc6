"""Generated logs of ordinary and of odd shapes, with the files and the model that features need."""

from functools import cached_property

import numpy as np
import polars as pl

import offbeat
from offbeat.synthetic.music import generate

_TASTES = 50
_YEAR = 365 * 86_400


def ordinary(events):
    sample = generate(events // 100, round(20 * events**0.5), events)
    return sample.plays, sample.tracks.with_columns(pl.col("genres").list.join("|"))


def short_histories(events):
    user = np.arange(events) // 3
    return _log(user, _by_taste(user, events // 20))


def huge_histories(events):
    """Twenty users. Of a million events, each has 50,000 distinct items."""
    random, length = np.random.default_rng(0), events // 20
    item = np.concatenate([random.permutation(2 * length)[:length] for _ in range(20)])
    return _log(np.arange(len(item)) // length, item)


def lone_items(events):
    """Every item has one event."""
    return _log(np.arange(events) // 20, np.random.default_rng(0).permutation(events))


def long_ids(events):
    def long(name):
        address = f"https://shop.example/{'catalogue/' * 15}{name}/"
        return (address + pl.col(name).cast(str)).alias(name)

    log, items = ordinary(events)
    return log.with_columns(long("user"), long("item")), items.with_columns(long("item"))


def big_baskets(events):
    """Half of the lines are in baskets of 1,100, and the others in baskets of ten."""
    line = np.arange(events // 2)
    basket = np.append(line // 1100, len(line) + line // 10)
    user = np.random.default_rng(1).integers(0, events // 100, basket.max() + 1)[basket]
    log, items = _log(user, _by_taste(user, events // 50), basket)
    return log.with_columns(session=basket), items


SHAPES = {
    "Ordinary": ordinary,
    "Histories of 3": short_histories,
    "20 users": huge_histories,
    "An item an event": lone_items,
    "Ids of 180 letters": long_ids,
    "Baskets of 1,100": big_baskets,
}


def _by_taste(user, items):
    """Popular items more often, and mostly from the user's own part of the catalogue."""
    random = np.random.default_rng(0)
    taste = np.where(random.random(len(user)) < 0.7, user, random.permutation(user)) % _TASTES
    return (random.random(len(user)) ** 3 * (items // _TASTES)).astype(int) * _TASTES + taste


def _log(user, item, visit=None):
    """The log, and a catalogue of which a tenth has no events yet."""
    random = np.random.default_rng(2)
    visit = np.arange(len(user)) // 10 if visit is None else visit
    time = 1_700_000_000 + random.integers(0, _YEAR, visit.max() + 1)[visit]
    rating = random.choice([1, 2, 3, 4, 4, 5, 5], len(user))
    log = pl.DataFrame({"user": user, "item": item, "rating": rating, "time": time})
    code = np.arange(int(1.1 * item.max()) + 1)
    items = pl.DataFrame({"item": code, "stock": random.integers(0, 50, len(code))})
    return log.with_columns(pl.from_epoch("time")), items.with_columns(
        title=pl.format("Title {}", "item"), artist=pl.format("Artist {}", pl.col("item") % 1000)
    )


class Case:
    """One log of one size. Whatever is derived from it is made on first use."""

    def __init__(self, shape, events, folder):
        self.log, self.table = SHAPES[shape](events)
        self.folder = folder / f"{list(SHAPES).index(shape)}-{events}"
        self.folder.mkdir()
        self.recommender = offbeat.Recommender()
        self.user, self.item = self.log.select("user", "item").row(0)
        self.pairs = self.log.select("user", "item").gather_every(10)
        #: A tenth of the users, for what is rarely asked for everyone.
        self.some_users = self.log["user"].unique(maintain_order=True).gather_every(10).to_list()

    @cached_property
    def events(self):
        return offbeat.read(self.log)

    @cached_property
    def items(self):
        return offbeat.read_items(self.table)

    @cached_property
    def dance(self):
        return offbeat.Dance().fit(self.events, self.items)

    @cached_property
    def lists(self):
        return self.recommender.recommend_all(30, users=self.some_users).drop("source")

    def file(self, name):
        """The path of `log.csv`, `table.csv`, `pairs.parquet`, `model.offbeat` or the like."""
        path = self.folder / name
        if not path.exists():
            if path.suffix == ".offbeat":
                self.recommender.save(path)
            else:
                frame = getattr(self, name.partition(".")[0])
                if path.suffix == ".gz":
                    frame.write_csv(path, compression="gzip", compression_level=1)
                else:
                    writer = {".jsonl": "ndjson"}.get(path.suffix, path.suffix[1:])
                    getattr(frame, f"write_{writer}")(path)
        return path
