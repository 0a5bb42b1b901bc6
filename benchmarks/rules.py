"""What rules cost in time, for one list and for everybody's, with the default model."""

import offbeat
from benchmarks import logs
from benchmarks.harness import Table, best_time, data, duration

_USERS = 300


def models(quick):
    """Each with three rules that bind for most of its users."""
    films = offbeat.Recommender().fit(logs.load("ml-1m"), data("ml-1m", "movies.dat"))
    comedies = {"'Comedy' in genres": 3}
    yield "ml-1m", films, offbeat.Rules(at_most={"genres": 5}, promote=comedies, most_repeats=0)
    if quick:
        return
    products = offbeat.read_items(data("groceries", "products.parquet"))
    shop = offbeat.Recommender(repeats=True).fit(logs.load("groceries"), products)
    caps, own_brand = {"product_category": 2}, {"brand = 'Private'": 2}
    yield "groceries", shop, offbeat.Rules(at_most=caps, promote=own_brand, most_repeats=5)
    rare = offbeat.Rules(at_most=caps, promote={"department = 'FLORAL'": 1}, most_repeats=5)
    yield "groceries, promoting 1% of the items", shop, rare
    plays, tracks = (data("listening", f"{name}.csv.gz") for name in ("natural", "tracks"))
    radio = offbeat.Recommender(repeats=True, next_item=True).fit(plays, tracks)
    rules = offbeat.Rules(spacing={"artist": 3}, at_most={"artist": 2}, most_repeats=7)
    yield "listening", radio, rules


def times(model, rules):
    users = model.users.values[:_USERS]

    def each():
        for user in users:
            model.recommend(user, rules=rules)

    each(), model.recommend_all(rules=rules)
    return best_time(each, 5) / len(users), best_time(lambda: model.recommend_all(rules=rules), 5)


def run(quick):
    table = Table(
        "Lists of ten with three rules",
        ["Log", "One list", "Over one without rules", "All lists", "Over those without"],
    )
    for name, model, rules in models(quick):
        (one, every), (plain_one, plain_every) = times(model, rules), times(model, None)
        table.add(name, duration(one), one / plain_one, duration(every), every / plain_every)
    yield table
