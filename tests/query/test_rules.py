"""Rules against a plain twin that tries every list, and through each surface."""

from collections import Counter
from functools import cache
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from live_servers import run

import offbeat
from offbeat import Recommender, Rules
from offbeat.errors import InputError, LimitError, SettingsError
from offbeat.synthetic.music import generate

CONDITIONS = {"own": lambda row: row["own"], "price < 4": lambda row: row["price"] < 4}


def values(row, attribute):
    value = row[attribute]
    return set(value) if isinstance(value, list) else {value} - {None}


def keeps_to(rules, rows, listed, history):
    """The caps, the spacing and the repeats."""
    for attribute, most in rules.at_most.items():
        counts = Counter(value for item in listed for value in values(rows[item], attribute))
        if max(counts.values(), default=0) > most:
            return False
    played = [*history, *listed]
    for attribute, gap in rules.spacing.items():
        for at in range(len(history), len(played)):
            for earlier in played[max(at - gap, 0) : at]:
                if values(rows[earlier], attribute) & values(rows[played[at]], attribute):
                    return False
    return rules.most_repeats is None or len(set(listed) & set(history)) <= rules.most_repeats


def merit(rules, rows, listed):
    passing = (
        min(quota, sum(CONDITIONS[condition](rows[item]) for item in listed))
        for condition, quota in rules.promote.items()
    )
    return sum(passing), len(listed)


@cache
def tiny_model():
    random = np.random.default_rng(0)
    pairs = [(user, item) for user in range(60) for item in random.choice(7, 2) + user % 2]
    return Recommender(accuracy_budget=None, repeats=True).fit(pairs)


def counts(*keys):
    return st.dictionaries(st.sampled_from(keys), st.integers(1, 2))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.builds(
        Rules,
        at_most=counts("brand", "tags"),
        spacing=counts("artist", "tags"),
        promote=counts(*CONDITIONS),
        most_repeats=st.none() | st.integers(0, 1),
    ),
    st.integers(0, 2**32),
    st.lists(st.integers(0, 7), max_size=3),
    st.integers(2, 4),
    st.booleans(),
)
def test_no_list_keeps_to_the_rules_better(rules, seed, history, n, repeats):
    random = np.random.default_rng(seed)
    table = pl.DataFrame(
        {
            "item": range(8),
            "brand": random.choice(["a", "b", "c", None], 8).tolist(),
            "artist": random.choice(["x", "y", "z"], 8),
            "tags": [list(random.choice(list("pqrst"), random.integers(3))) for _ in range(8)],
            "own": random.random(8) < 0.4,
            "price": random.integers(2, 9, 8),
        },
        schema_overrides={"tags": pl.List(str), "brand": str},
    )
    rows = table.to_dicts()
    model = tiny_model().with_items(offbeat.read_items(table, kinds={"tags": "terms"}))

    def best(items, history):
        lists = (each for size in range(n + 1) for each in permutations(items, size))
        return max(
            merit(rules, rows, each) for each in lists if keeps_to(rules, rows, each, history)
        )

    def ask():
        return model.recommend(history=history, n=n, rules=rules, repeats=repeats, deny=[seed % 12])

    if best(range(8), [])[0] < merit(rules, rows, range(8))[0]:
        with pytest.raises(InputError, match="contradict"):
            ask()
        return
    found, allowed = ask(), set(range(8)) - {seed % 12} - set(() if repeats else history)
    assert len(set(found.items)) == len(found)
    assert set(found.items) <= allowed
    assert keeps_to(rules, rows, found.items, history)
    assert merit(rules, rows, found.items) == best(allowed, history)
    marked = [
        item for item, source in zip(found, found.sources, strict=True) if source == "promoted"
    ]
    assert merit(rules, rows, marked)[0] == merit(rules, rows, found.items)[0] >= len(marked)


@pytest.fixture(scope="module")
def music():
    music = generate(users=400, items=1500, events=30_000)
    last = pl.int_range(pl.len()) >= pl.len() - 3
    tracks = music.tracks.with_columns(
        own=last, shelf=pl.when(last).then(pl.lit("rare")).otherwise(pl.lit("usual"))
    )
    return music.plays, tracks, {row["item"]: row for row in tracks.to_dicts()}


@pytest.fixture(
    scope="module", params=[offbeat.Blend(), offbeat.LearnedContext()], ids=lambda each: each.name
)
def model(request, music):
    return Recommender(request.param).fit(*music[:2])


def by_user(frame):
    return dict(frame.group_by("user", maintain_order=True).agg("item").rows())


@pytest.mark.parametrize("rerank", [None, offbeat.MMR(), offbeat.Cover()], ids=repr)
def test_rules_hold_for_everybody_beside_filters_and_rerankers(model, music, rerank):
    plays, _, rows = music
    rules = Rules(at_most={"genres": 3}, spacing={"artist": 3}, promote={"own": 1}, most_repeats=2)
    last_week = model.recommend_all(2)
    query = {"rules": rules, "where": "own or stock > 0", "repeats": True, "rerank": rerank}
    lists, denied = by_user(model.recommend_all(deny=last_week, **query)), by_user(last_week)
    histories = by_user(plays.sort("time", maintain_order=True))
    for user, listed in lists.items():
        assert keeps_to(rules, rows, listed, histories[user])
        assert merit(rules, rows, listed) == (1, 10)
        assert all(rows[item]["own"] or rows[item]["stock"] for item in listed)
        assert not set(listed) & set(denied[user])
    if not isinstance(rerank, offbeat.Cover):
        for user in list(lists)[:20]:
            assert model.recommend(user, deny=denied[user], **query).items == lists[user]


def test_rules_that_never_bind_change_nothing(model):
    idle = Rules(at_most={"artist": 10}, spacing={"place": 2}, most_repeats=10)
    numbers = {"item": model.items.values, "place": range(len(model.items))}
    numbered = model.with_items(numbers)
    for rerank in None, offbeat.Cover(), offbeat.MMR():
        ruled, plain = (numbered.recommend_all(rules=x, rerank=rerank) for x in (idle, None))
        assert ruled["user", "item", "source"].equals(plain["user", "item", "source"])


def test_a_cap_keeps_the_best_items_that_fit(model, music):
    long = model.recommend(1, n=40, adventure=0).items
    first_of_each = list({music[2][item]["artist"]: item for item in long[::-1]}.values())
    found = model.recommend(1, n=4, adventure=0, rules={"at_most": {"Artist": 1}})
    assert found.items == sorted(first_of_each, key=long.index)[:4]


def test_rules_reach_the_end_of_the_catalogue(model, music):
    found = model.recommend_all(users=[1, "nobody"], rules=Rules(at_most={"shelf": 3}))
    for listed in by_user(found).values():
        assert Counter(music[2][item]["shelf"] for item in listed) == {"usual": 3, "rare": 3}


@pytest.mark.parametrize("others_share_a_tag", [False, True])
def test_promoted_items_that_share_a_tag_start_early_enough(model, others_share_a_tag):
    """Each has a narrow tag beside the shared one, which hides how much room they need."""
    ids = model.items.values
    own = [at % 100 == 0 for at in range(len(ids))]
    tags = [[f"a{at}", "own"] if each else [f"b{at}"] for at, each in enumerate(own)]
    if others_share_a_tag:  # and these are commoner than the shared one
        for at in range(len(ids)):
            tags[at].append(f"c{at // 50}")
    tagged = model.with_items({"item": ids, "mine": own, "tags": tags})
    rules = Rules(spacing={"tags": 3}, promote={"mine": 5})
    for user in range(1, 4):
        found = tagged.recommend(user, n=30, rules=rules)
        assert (found.sources.count("promoted"), len(found)) == (5, 30)


@pytest.mark.filterwarnings("error")
def test_a_value_that_is_never_positive_leaves_the_order(model):
    losses = model.with_items({"item": model.items.values, "margin": [-2.5] * len(model.items)})
    assert losses.recommend(1, rules=Rules(value="margin")).items == model.recommend(1).items


def test_cover_stays_wide_under_a_cap(model):
    rules = Rules(at_most={"artist": 1})
    plain, wide = (model.recommend_all(rules=rules, rerank=x) for x in (None, offbeat.Cover()))
    whole = model.recommend_all(rerank=offbeat.Cover())["item"].n_unique()
    assert wide["item"].n_unique() > (plain["item"].n_unique() + whole) / 2


def test_value_ranks_by_score_times_value(model):
    margin = np.random.default_rng(0).lognormal(0, 0.3, len(model.items))
    margins = dict(zip(model.items.values, margin, strict=True))
    shop = model.with_items({"item": list(margins), "margin": margin})
    some = {"allow": model.recommend(1, n=50).items, "adventure": 0}
    long = shop.recommend(1, n=50, **some)
    worth = {item: score * margins[item] for item, score in zip(long, long.scores, strict=True)}
    found = shop.recommend(1, n=5, rules=Rules(value="margin"), **some)
    assert found.items == sorted(worth, key=worth.get, reverse=True)[:5] != long.items[:5]
    assert found.scores == pytest.approx([worth[item] / margins[item] for item in found], 1e-4)


def test_a_promoted_item_says_so(model):
    rules = Rules(promote={"own": 1})
    found = model.recommend(1, rules=rules, explain=True)
    texts = [reason.text for reason in found.reasons]
    assert found.sources.count("promoted") == 1
    assert [x.startswith("Promoted. ") for x in texts] == [x == "promoted" for x in found.sources]
    assert model.recommend_all(users=[1], rules=rules, explain=True)["reason"].to_list() == texts


@pytest.mark.parametrize(
    ("rules", "error", "message"),
    [
        ({"at_most": {"label": 1}}, InputError, "`at_most` names no attribute: 'label' .*artist"),
        ({"spacing": {"label": 1}}, InputError, "`spacing` names no attribute"),
        ({"promote": {"label = 'x'": 1}}, InputError, "`promote`.*label"),
        ({"value": "artist"}, InputError, "takes a number"),
        ({"promote": {"stock > 0": 11}}, InputError, "contradict"),
        ({"promote": {"own": 2}, "at_most": {"own": 1}}, InputError, "contradict"),
        ({"promote": {"price < 1": 6, "price >= 1": 5}}, InputError, "contradict"),
        ({"at_most": {"artist": 0}}, SettingsError, "at_most"),
        ({"cap": {"artist": 1}}, SettingsError, "no setting 'cap'"),
        ("artist=1", SettingsError, "offbeat.Rules"),
    ],
)
def test_wrong_rules_are_refused(model, rules, error, message):
    with pytest.raises(error, match=message):
        model.recommend(1, rules=rules)


def test_no_items_and_no_users_give_no_lists(model):
    rules = Rules(at_most={"artist": 1}, promote={"own": 1})
    assert model.recommend(1, rules=rules, where="stock < 0").items == []
    assert model.recommend_all(users=[], rules=rules).is_empty()


@pytest.mark.parametrize("other", [offbeat.Popular(), offbeat.SVD()], ids=lambda each: each.name)
def test_models_without_links_keep_to_rules_but_take_no_value(music, other):
    model, rules = Recommender(other, None).fit(*music[:2]), Rules(at_most={"genres": 1})
    for listed in by_user(model.recommend_all(4, users=[1, "nobody"], rules=rules)).values():
        assert len(listed) == 4
        assert keeps_to(rules, music[2], listed, [])
    with pytest.raises(InputError, match=other.name):
        model.recommend(1, rules=Rules(value="price"))


def test_a_very_long_list_is_refused(model):
    with pytest.raises(LimitError, match="with rules"):
        model.recommend(1, n=1001, rules=Rules(most_repeats=1))


def test_the_command_line_lays_options_over_a_file(model, tmp_path, capsys):
    model.save(path := tmp_path / "music.offbeat")
    (file := tmp_path / "rules.toml").write_text('at_most = {artist = 3}\n[promote]\n"own" = 1\n')
    options = "--rules", file, "--at-most", "artist=1", "--spacing", "genres=1"
    assert run("recommend", path, "--user", 1, *options) == 0
    rules = Rules(at_most={"artist": 1}, spacing={"genres": 1}, promote={"own": 1})
    listed = pl.read_csv(capsys.readouterr().out.encode())["item"].to_list()
    assert listed == model.recommend(1, rules=rules).items
    for wrong, message in (("--at-most", "artist"), "ATTRIBUTE=N"), (("--rules", path), "TOML"):
        assert run("recommend", path, *wrong) == 2
        assert message in capsys.readouterr().err
