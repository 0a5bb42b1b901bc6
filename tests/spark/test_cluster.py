"""Every result on a real cluster of two executors, against the same work on one machine."""

import os
import shutil
import signal
from importlib.util import find_spec
from pathlib import Path
from uuid import UUID

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from pyarrow import parquet

import offbeat
from offbeat.cli import main
from offbeat.data import sampling
from offbeat.errors import InputError, SettingsError
from offbeat.synthetic.music import generate
from offbeat.synthetic.shop import generate_clicks, generate_orders

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")
UNTUNED = {"accuracy_budget": None}


@pytest.fixture(scope="module")
def spark(require):
    require(find_spec("pyspark"), "PySpark")
    require(shutil.which("java"), "Java")
    from offbeat.spark.cluster import session_on

    quick = {
        "spark.default.parallelism": "2",
        "spark.sql.shuffle.partitions": "2",
        "spark.locality.wait": "0",
    }
    with session_on("local-cluster[2,1,1024]", **quick) as session:
        yield session


@pytest.fixture(scope="module")
def music():
    return generate(users=400, items=300, events=20_000)


@pytest.fixture(scope="module")
def fitted(spark, music):
    """The default fit, on the cluster and on one machine."""
    on_spark = offbeat.spark.fit(spread(spark, music.plays), music.tracks)
    return on_spark, offbeat.Recommender().fit(music.plays, music.tracks)


@pytest.fixture
def small_tasks(monkeypatch):
    """Many parts and blocks, as a large log has."""
    monkeypatch.setattr("offbeat.spark.reading.PART_EVENTS", 6_000)
    monkeypatch.setattr("offbeat.spark.counting.TASK_SUMS", 60_000)


def spread(spark, frame):
    return spark.createDataFrame(frame.to_arrow())


def collected(frame, *order):
    return pl.DataFrame(frame.toArrow()).sort(order, nulls_last=True)


def assert_same_model(on_spark, local):
    item = local.items.values[3]
    for name in "together", "similar":
        assert getattr(on_spark, name)(item).items == getattr(local, name)(item).items
    ours, theirs = on_spark.fitted, local.fitted
    assert (ours.model, ours.weighting, ours.scale) == (
        theirs.model,
        theirs.weighting,
        theirs.scale,
    )
    assert ours.tuning == theirs.tuning
    assert ours.items.values == theirs.items.values
    assert ours.mean_rating == pytest.approx(theirs.mean_rating)
    assert len(ours.scorer.hops[0].item) > 0
    for name, values in ours.scorer.arrays().items():
        np.testing.assert_allclose(values, theirs.scorer.arrays()[name], 1e-9, 1e-12, err_msg=name)
    for name in ("popularity", "fallback", "boosts"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), name)


def test_the_default_fit_is_the_local_one(fitted):
    assert fitted[0].fitted.boosts is not None
    assert_same_model(*fitted)


def test_lists_are_the_local_ones(spark, music, fitted):
    rules = offbeat.Rules(spacing={"artist": 1})
    query = {"n": 5, "where": "price < 1.2", "rules": rules, "explain": True, "attributes": True}
    lists = offbeat.spark.recommend_all(
        fitted[0], spread(spark, music.plays).repartition(3), **query
    )
    assert_frame_equal(collected(lists, "user", "rank"), fitted[1].recommend_all(**query))


def test_a_clickstream_gives_the_local_model_and_lists(spark, small_tasks):
    clicks = generate_clicks(generate_orders(300, 1500))
    clicks = clicks.with_columns(pl.col("action").replace("view", "peek"))
    meanings = {"peek": "interest"}
    on_spark = offbeat.spark.fit(spread(spark, clicks), meanings=meanings)
    local = offbeat.Recommender().fit(offbeat.read(clicks, meanings=meanings))
    assert "event types" in local.fitted.signal_losses
    assert on_spark.fitted.types == local.fitted.types
    assert_same_model(on_spark, local)
    lists = offbeat.spark.recommend_all(on_spark, spread(spark, clicks))
    assert_frame_equal(collected(lists, "user", "rank"), local.recommend_all())


def test_a_saved_model_answers_histories_and_says_why_not_users(fitted, music, tmp_path):
    fitted[0].save(tmp_path / "model.offbeat")
    model, history = offbeat.load(tmp_path / "model.offbeat"), music.plays["item"][:5].to_list()
    assert model.recommend(history=history).items == fitted[1].recommend(history=history).items
    for question in (lambda: model.recommend(user=music.plays["user"][0]), model.recommend_all):
        with pytest.raises(InputError, match="fitted on Spark and holds no user's history"):
            question()


def test_changes_are_the_local_ones(spark, music):
    dance = offbeat.Dance().fit(music.plays, music.tracks)
    found = offbeat.spark.detect(dance, spread(spark, music.plays).repartition(5), explain=True)
    expected = dance.detect(music.plays, explain=True)
    assert expected["change"].any()
    assert_frame_equal(collected(found, "user", "position"), expected)


def test_a_sampled_fit_of_shuffled_text_follows_detected_contexts(spark, music, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_USERS", 250)
    unrated = pl.when(pl.col("user").hash() % 9 == 0).then(-1).otherwise("rating")
    plays = music.plays.select(
        who=pl.when(pl.col("time").hash() % 40 == 0).then(None).otherwise("user").cast(str),
        track_id=pl.col("item").cast(str),
        stars=unrated.cast(str),
        ts=pl.col("time").dt.epoch("ms").cast(str),
    )
    frame = spread(spark, plays).repartition(3).localCheckpoint()
    model = offbeat.LearnedContext(contexts=("windows", "detected"))
    on_spark = offbeat.spark.fit(frame, model=model, user_col="who")
    events = offbeat.read(frame.toArrow(), user_col="who")
    assert len(sampling.sample_of(events).events.users) == 250
    assert_same_model(on_spark, offbeat.Recommender(model).fit(events))


def test_the_papers_model_in_many_blocks(spark, music, small_tasks):
    model = offbeat.UsageContext(contexts="sessions", bias_weight=1)
    frame = spread(spark, music.plays).repartition(4, "item")
    local = offbeat.Recommender(model, None).fit(music.plays)
    assert_same_model(offbeat.spark.fit(frame, model=model, **UNTUNED), local)


def test_a_shops_export_through_the_command_line(spark, tmp_path, monkeypatch, capsys):
    """Newest first, with returns, postage, a guest account and a customer only on first lines."""
    orders = generate_orders(customers=200, orders=1_500).with_columns(
        customer=pl.when(pl.col("invoice").is_first_distinct()).then(
            pl.col("customer").fill_null(0)
        )
    )
    log = tmp_path / "orders"
    log.mkdir()
    orders.reverse()[:2_000].write_parquet(log / "a.parquet")
    orders.reverse()[2_000:].write_parquet(log / "b.parquet")
    monkeypatch.setattr(spark, "stop", lambda: None)
    models = []
    for options in ([], ["--spark", spark.sparkContext.master]):
        arguments = [log, "--exclude", "20001", "-o", tmp_path / "shop.offbeat", *options]
        with pytest.raises(SystemExit, match="0"):
            main(["fit", *map(str, arguments), "--set", "contexts=sessions,detected"])
        notes = capsys.readouterr().err
        assert all(note in notes for note in ("guest account", "POSTAGE", "newest first"))
        models.append(offbeat.load(tmp_path / "shop.offbeat"))
    assert_same_model(*models)
    assert_frame_equal(models[0].catalog.attributes, models[1].catalog.attributes)
    lists = offbeat.spark.recommend_all(models[1], log, exclude=["20001"])
    assert_frame_equal(collected(lists, "user", "rank"), models[0].recommend_all())


@pytest.mark.parametrize("zone", ["+05:30", "PST"])
def test_any_session_zone_gives_the_local_times(spark, music, zone, request):
    time = pl.col("time").dt.replace_time_zone("UTC")
    plays = music.plays.head(600).with_columns(time, released=time.min().over("item"))
    spark.conf.set("spark.sql.session.timeZone", zone)
    request.addfinalizer(lambda: spark.conf.unset("spark.sql.session.timeZone"))
    log = offbeat.spark.reading.Log(spread(spark, plays), offbeat.spark.reading.Options())
    times = pl.concat(log.parts.collect())["time"]
    assert times.sort().to_list() == plays["time"].dt.epoch().sort().to_list()
    assert log.catalog.attributes.equals(offbeat.read(plays).catalog.attributes)


def test_uuids_fees_and_attributes_are_the_local_ones(spark, tmp_path, caplog):
    """Four guests each order two things twice, so only what differs in an order is an attribute."""
    line = np.arange(16)
    item = line // 4 * 2 + line % 2
    names = np.array(["Service Manual", "Shipping (2 days)", *"abcdef"])
    columns = {
        "order_id": line // 2,
        "sku": pa.array([UUID(f"{code}f" * 16).bytes for code in item], pa.uuid()),
        "product_name": names[item],
        "shelf": names[item],
        "extra": [f"{guest} High St" for guest in line // 4],
    }
    (log := tmp_path / "my orders/shop=1").mkdir(parents=True)
    parquet.write_table(pa.table(columns), log / "a.parquet")
    with caplog.at_level("INFO", "offbeat"):
        on_spark = offbeat.spark.fit(log.parent, **UNTUNED)
    assert "Item attributes from the log: title, shelf." in caplog.messages
    assert on_spark.items.values == [str(UUID(f"{code}f" * 16)) for code in (0, *range(2, 8))]
    assert_frame_equal(on_spark.catalog.attributes, offbeat.read(log.parent).catalog.attributes)


def test_a_table_that_keeps_old_files_is_refused(spark, tmp_path):
    (day := tmp_path / "my orders/day=1").mkdir(parents=True)
    (day.parent / "_delta_log").mkdir()
    pl.DataFrame({"user": [1], "item": [1]}).write_parquet(day / "old.parquet")
    for path in day.parent, day, f"{day.parent}/*/*.parquet":
        with pytest.raises(InputError, match="table of Delta Lake"):
            offbeat.spark.fit(path)


def test_baskets_without_users(spark, music):
    visits = music.plays.select("item", visit=pl.col("user") * 1_000 + pl.col("session"))
    on_spark = offbeat.spark.fit(spread(spark, visits))
    assert_same_model(on_spark, offbeat.Recommender().fit(visits))


def test_a_huge_user_and_an_item_in_every_basket(spark):
    rng = np.random.default_rng(0)
    user = np.append(np.full(50_000, 7), np.repeat(np.arange(10, 3_010), 4))
    baskets = np.column_stack([np.zeros(3_000, int), rng.integers(1, 200, (3_000, 3))])
    log = pl.DataFrame({"user": user, "item": np.append(np.arange(50_000), baskets)})
    log, model = log.cast(pl.String), offbeat.LearnedContext(vector_size=8)
    local = offbeat.Recommender(model, None).fit(log)
    assert_same_model(offbeat.spark.fit(spread(spark, log), model=model, **UNTUNED), local)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"item": ["a", "b"], "date": ["03/04/21", "05/04/21"]}, "set --date-order"),
        ({"item": ["a", "b"], "event": ["view", "zap"]}, "'zap'.*--meaning"),
        ({"item": ["a", "b"], "status": ["cancelled", "void"]}, "no row is left.*2 rows"),
        ({"item": ["[1, 2]", "[2, 3]"]}, "an array of items"),
        ({"thing": [1, 2]}, "name it with --item-col"),
    ],
)
def test_what_cannot_be_read_is_refused(spark, columns, message):
    with pytest.raises(InputError, match=message):
        offbeat.spark.fit(spread(spark, pl.DataFrame({"user": [1, 2], **columns})))


def test_a_bad_row_on_an_executor_gives_one_line(spark):
    rating = "if(id = 249999, 'good', '4') as rating"
    log = spark.range(250_000).selectExpr("id % 99 as user", "id % 50 as item", rating)
    with pytest.raises(InputError, match=r"^the log: 'good' in column 'rating' is not a number"):
        offbeat.spark.fit(log)


def assert_read_alike(spark, log, **options):
    from offbeat.spark.reading import Log, Options

    on_spark, local = Log(spread(spark, log), Options(**options)), offbeat.read(log, **options)
    rows = pl.concat(on_spark.parts.collect()).sort("(row)")
    assert_frame_equal(on_spark.ordering.events(rows).to_polars(), local.to_polars())
    assert on_spark.types == local.types
    if local.catalog:
        assert on_spark.catalog.aligned(local.items).attributes.equals(local.catalog.attributes)
    return local


def test_a_sorted_log_is_decided_by_rows_that_the_sample_lacks(spark, monkeypatch):
    """One row tells the date order, one has a decimal comma, and one a status."""
    monkeypatch.setattr("offbeat.io.tables.sample.RUNS", 2)
    row = pl.int_range(9_000, eager=True)
    log = pl.DataFrame({"customer": row % 50, "sku": row % 7, "order_id": row // 50})
    log = log.with_columns(
        date=pl.repeat("03/04/2021", 9_000, eager=True).scatter(4_000, "04/13/2021"),
        time=pl.lit("9:30"),
        qty=pl.repeat("1", 9_000, eager=True).scatter(4_001, "2,5"),
        status=pl.repeat(None, 9_000, dtype=pl.String, eager=True).scatter(4_002, "returned"),
    )
    local = assert_read_alike(spark, log).to_polars()
    assert (len(local), local["quantity"].max()) == (8_999, 2.5)
    assert str(local["time"][0]) == "2021-03-04 09:30:00+00:00"


def test_a_nested_clickstream_is_the_local_one(spark):
    def event(at, name, *items, user=None, order=None):
        return {
            "transaction_id": order,
            "event_timestamp": 1_700_000_000 + at,
            "event_name": name,
            "user_id": user,
            "user_pseudo_id": f"browser-{at % 2}",
            "items": [{"item_id": each, "item_name": each.title()} for each in items],
        }

    log = pl.DataFrame(
        [
            event(0, "wish", "mug", "jam"),
            event(1, "add_to_cart", "tea"),
            event(2, "unheard_of", user="ann"),
            event(3, "remove_from_cart", "tea"),
            event(5, "purchase", "pot", "postage", "jam", order="1"),
            event(7, "purchase", "cup", "tea", order="2"),
            event(8, "refund", order="2"),
        ]
    )
    local = assert_read_alike(spark, log, meanings={"wish": "interest"})
    assert local.to_polars()["user", "item"].rows() == [
        ("ann", "mug"), ("ann", "jam"), ("browser-1", "pot"), ("browser-1", "jam"),
    ]  # fmt: skip


def test_plays_known_by_name_are_the_local_ones(spark):
    plays = {"user": [1, 1, 2], "artist": [*"ABA"], "track": "Intro", "ms_played": [9e4, 2e3, 9e4]}
    local = assert_read_alike(spark, pl.DataFrame(plays)).to_polars()
    assert local["item", "type"].rows()[:2] == [("A - Intro", "play"), ("B - Intro", "skip")]


def test_what_spark_cannot_do_is_refused(spark, music, fitted):
    with pytest.raises(SettingsError, match="not item-knn"):
        offbeat.spark.fit(spark.range(1), model=offbeat.ItemKNN())
    with pytest.raises(SettingsError, match="all lists at once"):
        offbeat.spark.recommend_all(fitted[0], spark.range(1), rerank=offbeat.Cover())
    with pytest.raises(InputError, match="must be a Spark DataFrame"):
        offbeat.spark.fit(music.plays)
    with pytest.raises(InputError, match="Path does not exist"):
        offbeat.spark.fit("missing.parquet")


def test_a_killed_executor_changes_nothing(spark, music, monkeypatch, tmp_path):
    regress, victim = offbeat.spark.counting.regress, tmp_path / "victim"

    def kill_own_executor_once(usage):
        if victim.exists():
            return usage
        # This worker was forked by a daemon, which the executor started.
        executor = int(Path(f"/proc/{os.getppid()}/stat").read_text().split()[3])
        assert "ExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_text()
        with victim.open("x") as file:
            file.write(str(executor))
        os.kill(executor, signal.SIGKILL)

    def regress_and_kill(usages, *rest):
        return regress(usages.map(kill_own_executor_once), *rest)

    monkeypatch.setattr("offbeat.spark.counting.regress", regress_and_kill)
    on_spark = offbeat.spark.fit(spread(spark, music.plays), **UNTUNED)
    assert not Path("/proc", victim.read_text()).exists()
    assert_same_model(on_spark, offbeat.Recommender(**UNTUNED).fit(music.plays))
