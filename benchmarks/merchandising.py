"""`together`, `similar`, `audience` and new products, beside what a shop would otherwise use."""

import re
import tracemalloc
from functools import cache

import numpy as np
import polars as pl
import scipy.sparse

import offbeat
from benchmarks import logs
from benchmarks.harness import Table, best_time, data, duration
from offbeat.data.splits import time_split

SHOPS = ("groceries", "online-retail")
_BASKETS, _ITEMS, _AUDIENCE = 3000, 500, 50
#: An item that is asked about had at least so many buyers before the cut.
_FEWEST_BUYERS = 20


@cache
def parts(name):
    """The log before and after a cut in time, with its last fifth held out."""
    events = logs.load(name)
    test = time_split(events, 0.2)
    return events.take(~test), events.take(test)


@cache
def model(name, repeats=False):
    """The default fit, without any product table."""
    return offbeat.Recommender(repeats=repeats).fit(parts(name)[0])


def matrix(row, events, rows=None):
    """1 where a row, such as a basket, holds an item."""
    known, shape = row >= 0, (rows or row.max() + 1, len(events.items))
    cells = np.ones(known.sum(), np.float32), (row[known], events.item[known])
    return scipy.sparse.csr_matrix(cells, shape).sign()


def best(scores, barred, n=10):
    scores = np.array(scores, np.float64)
    scores[barred] = -np.inf
    return np.argpartition(-scores, n)[:n]


def some_items(name):
    before = parts(name)[0]
    buyers = matrix(before.user, before).getnnz(axis=0)
    return np.random.default_rng(0).permutation(np.flatnonzero(buyers >= _FEWEST_BUYERS))[:_ITEMS]


def together(name):
    """The share of held-out baskets in which a list of ten finds another of their items."""
    before, after = parts(name)
    baskets, later = matrix(before.session, before), matrix(after.session, after)
    by_item, sales, random = baskets.T.tocsr(), baskets.getnnz(axis=0), np.random.default_rng(0)
    owner, ids = np.full(later.shape[0], -1), before.items.values
    owner[after.session[after.session >= 0]] = after.user[after.session >= 0]
    hits = []
    for case, row in enumerate(random.permutation(np.flatnonzero(later.getnnz(1) > 2))[:_BASKETS]):
        given, rest = np.split(random.permutation(later[row].indices), [1 + case % 2])
        confidence = (by_item[given] @ baskets).toarray() / np.maximum(sales[given], 1)[:, None]
        ties, basket = sales / (1e6 * sales.max()), [ids[item] for item in given]
        user = before.users.values[owner[row]] if owner[row] >= 0 else None
        ours = model(name).together(basket), model(name, True).together(basket, user=user)
        lists = [
            best(each, given)
            for each in (sales, confidence.max(0) + ties, confidence.sum(0) + ties)
        ]
        lists += [before.items.codes(each.items) for each in ours]
        hits.append([np.isin(each, rest).any() for each in lists])
    sellers, *rules, anybody, known = np.mean(hits, axis=0).tolist()
    peer = max(sellers, *rules)
    return sellers, max(rules), anybody, anybody / peer, known, known / peer


def same_type(items):
    """The share of each list that has the product type of the item asked about."""
    shop, products = model("groceries"), offbeat.read_items(data("groceries", "products.parquet"))
    kinds = dict(zip(products.ids.values, products.attributes["product_type"], strict=True))
    asked = [item for item in shop.items.decode(items) if kinds.get(item)]
    together, similar = (
        float(np.mean([kinds.get(other) == kinds[item] for item in asked for other in ask(item)]))
        for ask in (shop.together, shop.similar)
    )
    return together, similar, similar / together


def audience(name, repeats):
    """Later buyers among 50 users. Without `repeats`, both sides pass over earlier buyers."""
    (before, after), shop = parts(name), model(name, repeats)
    users, items = len(before.users), some_items(name)
    had, buys = (matrix(each.user, each, users).T.tocsr() for each in (before, after))
    activity, found = np.bincount(before.user[before.user >= 0], minlength=users), []
    for item in items:
        active = best(activity, [] if repeats else had[item].indices, _AUDIENCE)
        chosen = shop.users.encode(shop.audience(shop.items.values[item], _AUDIENCE)["user"])
        found.append([np.isin(each, buys[item].indices).sum() for each in (active, chosen)])
    active, ours = np.mean(found, axis=0).tolist()
    shop.recommend_all()
    one = best_time(lambda: shop.audience(shop.items.values[items[0]], _AUDIENCE), 5)
    return active, ours, ours / active, duration(one), one / best_time(shop.recommend_all)


def title_cosines(titles, hidden):
    """Items × hidden items, by TF-IDF."""
    words = [re.findall(r"\w\w+", (title or "").lower()) for title in titles]
    column = np.unique(np.concatenate(words), return_inverse=True)[1]
    row = np.repeat(np.arange(len(words)), [len(each) for each in words])
    counts = scipy.sparse.csr_array((np.ones(len(row)), (row, column)))
    weights = counts * (np.log((1 + len(words)) / (1 + counts.sign().sum(axis=0))) + 1)
    units = (weights / (np.sqrt((weights**2).sum(axis=1)) + 1e-12)[:, None]).tocsr()
    return (units @ units[hidden].T).toarray()


def hidden_tenth(seed):
    """nDCG@10 of each customer's order of a tenth of the products, which no model has met."""
    events = logs.load("online-retail")
    catalog, items = events.catalog.aligned(events.items), len(events.items)
    hidden = np.sort(np.random.default_rng(seed).permutation(items)[: items // 10])
    before = events.take(~np.isin(events.item, hidden))
    had, has = (matrix(each.user, each, len(events.users)) for each in (before, events))
    wanted = has[:, hidden].toarray()
    users = np.flatnonzero(wanted.any(axis=1) & (had.getnnz(axis=1) > 0))
    gains = 1 / np.log2(np.arange(2, 12))
    ideal = np.cumsum(gains)[np.minimum(wanted[users].sum(axis=1), 10).astype(int) - 1]

    def ndcg(places):
        return float((np.take_along_axis(wanted[users], places, 1) @ gains / ideal).mean())

    by_titles = had[users] @ title_cosines(catalog.titles, hidden) ** 3
    products = catalog.attributes.with_columns(item=events.items.labels)[hidden]
    shop = offbeat.Recommender().fit(before.compact()).with_items(products)
    lists = shop.recommend_all(users=events.users.labels.gather(users), allow=products["item"])
    place = hidden.searchsorted(events.items.encode(lists["item"])).reshape(len(users), 10)
    titles, ours = ndcg(np.argsort(-by_titles, axis=1)[:, :10]), ndcg(place)
    return titles, ours, ours / titles


def generated_shop(items):
    """A log over nine tenths of a catalogue, whose titles tell its kinds of product."""
    random = np.random.default_rng(0)
    kind, code = np.arange(items) // 50, np.arange(items)
    words = [kind, *(random.zipf(1.3, (4, items)) % 50_000)]
    title = pl.concat_str(
        [f"{'kw'[at > 0]}" + pl.Series(each).cast(pl.String) for at, each in enumerate(words)],
        separator=" ",
    )
    table = pl.select(item=code, title=title, price=random.lognormal(2, 1, items))
    user = np.arange(3 * items) // 12
    taste = random.integers(items // 50, size=user[-1] + 1)
    item = (50 * taste[user] + random.integers(45, size=len(user))).astype(np.int64)
    return pl.DataFrame({"user": user, "item": item}), table, code % 50 >= 45


def scale(items):
    log, table, new = generated_shop(items)
    shop, added = offbeat.Recommender().fit(log, table.filter(~new)), table.filter(new)
    seconds, peak = traced(lambda: shop.with_items(added).recommend(0))
    return len(added), duration(seconds), f"{peak / 1e6:,.0f} MB"


def traced(work):
    """Its seconds, and the most memory that its arrays take."""
    seconds = best_time(work, 2)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def run(quick):
    shops = SHOPS[quick:]
    columns = ["Best-sellers", "Association rules", "together", "Over the better"]
    table = Table(
        "Hit rate at 10 on the rest of a basket",
        ["Log", *columns, "With the customer, and repeats", "Over the better"],
    )
    for name in shops:
        table.add(name, *together(name))
    yield table
    if not quick:
        table = Table(
            "Share of the same product type",
            ["Groceries asked about", "together", "similar", "Ratio"],
        )
        sales = np.bincount(parts("groceries")[0].item)
        table.add(f"The {_ITEMS} best-sellers", *same_type(np.argsort(-sales)[:_ITEMS]))
        table.add(f"{_ITEMS} at random", *same_type(some_items("groceries")))
        yield table
    columns = ["Most active", "audience", "Ratio", "One call", "Over recommend_all"]
    table = Table("Later buyers among 50 users", ["Log", "Buyers", *columns])
    for name in shops:
        for repeats in True, False:
            table.add(name, "all" if repeats else "first-time", *audience(name, repeats))
    yield table
    table = Table(
        "A hidden tenth of online-retail, nDCG@10", ["Seed", "TF-IDF", "Offbeat", "Ratio"]
    )
    for seed in range(1 if quick else 3):
        table.add(seed, *hidden_tenth(seed))
    yield table
    table = Table("with_items and a first list", ["Catalogue", "New products", "Time", "Memory"])
    for items in (100_000, 1_000_000)[: 2 - quick]:
        table.add(items, *scale(items))
    yield table
