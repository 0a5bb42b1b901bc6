"""One contract for both stores, and then what is particular to each."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

import pytest
import redis
from live_servers import free_port, redis_server, stored_redis

from offbeat.live.addresses import open_store
from offbeat.live.store import FORMAT_VERSION, Change, StoreError, Write, now

STORED = Path(__file__).parents[1] / "stored" / "format-1.events"


@pytest.fixture
def store(address):
    with closing(open_store(address)) as opened:
        yield opened


def items(store, user, after=0, limit=100):
    return [entry.item for entry in store.read(user, after, limit)]


def test_events_come_back_exact_and_in_order(store):
    user, item, started = "O'Neil \"/\0 ☂", "null", now()
    writes = [
        Write(user, item, 0.1 + 0.2, 1_735_689_600_123_457, 'Add to "cart"', -1.5, "007"),
        Write("b", "x"),
        Write(user, "01"),
    ]
    assert store.append(writes) == [True] * 3
    first, second = store.read(user, 0, 10)
    assert first[1:] == writes[0][1:7]
    assert second[1:3] == ("01", None)
    assert started <= first[0] < second[0] == second[3] <= now() + 3
    assert store.read("nobody", 0, 10) == []


def test_a_read_starts_after_a_position_and_keeps_the_latest(store):
    store.append([Write("a", item) for item in "12345"])
    assert items(store, "a", after=store.read("a", 0, 10)[1][0]) == ["3", "4", "5"]
    assert items(store, "a", limit=2) == ["4", "5"]


def test_a_receipt_counts_once_even_after_a_deletion(store):
    write = Write("a", "x", receipts=[b"\0\xff"])
    assert store.append([write, write, Write("a", "x")]) == [True, False, True]
    assert store.append([write]) == [False]
    assert store.append([Write("a"), write]) == [True, False]
    assert items(store, "a") == [None]


@pytest.mark.parametrize("limit", [1, 2, 3, 4])
def test_a_deletion_erases_the_past_and_is_never_cut_off(store, limit):
    store.append([Write("a", "old"), Write("b", "kept"), Write("a")])
    store.append([Write("a", "1"), Write("a", "2")])
    assert items(store, "a", limit=limit) == [None, *["1", "2"][-limit:]]
    assert {entry.item for _, entry in store.entries()} == {"kept", None, "1", "2"}


def test_only_the_last_change_of_an_attribute_is_kept_and_it_is_exact(store):
    values = [0.1 + 0.2, 10**15 - 1, True, None, "O'Neil \"/\0 ☂", [], ["a", "1"]]
    store.change([Change('☂"\0', f"a{at}", value) for at, value in enumerate(values)])
    assert [repr(each.value) for each in store.changes()] == [*map(repr, values)]
    last = store.changes()[-1].position
    store.append([Write("a", "x")])
    store.change([Change(str(at % 1500), "stock", at, "number") for at in range(2500)])
    later = store.changes(last)
    assert [each.value for each in later] == [*range(1000, 2500)]
    assert later[0].position > store.read("a", 0, 1)[0].position > last
    assert store.changes(later[-1].position) == []


def test_writers_share_one_order_and_exports_have_no_gaps(store, address):
    def write(name):
        with closing(open_store(address)) as own:
            for at in range(60):
                own.append([Write(f"{name}{at % 7}", str(at))])
            return own.identity()

    with ThreadPoolExecutor(3) as pool:
        writers, exports = [pool.submit(write, name) for name in "abc"], []
        while not all(writer.done() for writer in writers):
            exports.append(sorted(entry.position for _, entry in store.entries()))
    positions = sorted({entry.position for _, entry in store.entries()})
    assert len(positions) == 180
    assert all(export == positions[: len(export)] for export in exports)
    assert {writer.result() for writer in writers} == {store.identity()}


def test_positions_rise_when_the_clock_falls(store, monkeypatch):
    store.append([Write("a", "1")])
    monkeypatch.setattr(f"{type(store).__module__}.now", lambda: 5)
    store.append([Write("a", "2")])
    assert items(store, "a") == ["1", "2"]


def test_a_missing_store_is_made_only_when_asked(address):
    with pytest.raises(StoreError, match="there is no event store"):
        open_store(address, create=False)


def test_a_store_of_format_1_opens_whole(tmp_path):
    path = Path(shutil.copy(STORED, tmp_path))
    with closing(open_store(str(path), create=False)) as store:
        before = list(store.entries())
    assert len(before) == 28
    assert path.read_bytes() == STORED.read_bytes(), "an export or a backup changes nothing"
    with closing(open_store(str(path))) as store:
        assert list(store.entries()) == before
        assert store.identity() == "29fe0373f2167deb"
        assert store.read("1", 0, 1)[0][1:] == ("t22", 3.0, 1749068033000000, None, None, None)
        assert items(store, "2") == [None]
        writes = [Write("1", "t1", receipts=[b"0"]), Write("1", "t1", type="view")]
        assert store.append(writes) == [False, True]
        assert store.read("1", 0, 1)[0].type == "view"
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("pragma user_version").fetchone() == (FORMAT_VERSION,)


def test_a_store_of_format_2_opens_whole(tmp_path):
    path = str(shutil.copy(STORED.with_stem("format-2"), tmp_path))
    with closing(open_store(path, create=False)) as store:
        assert store.changes() == []
    assert Path(path).read_bytes() == STORED.with_stem("format-2").read_bytes()
    with closing(open_store(path)) as store:
        check_format_2(store)
        check_takes_products(store)


def test_a_redis_store_of_format_2_opens_whole(redis_program, tmp_path):
    with stored_redis(tmp_path, redis_program, 2) as address, closing(open_store(address)) as store:
        check_format_2(store)
        check_takes_products(store)


def test_a_store_of_format_3_opens_whole(tmp_path):
    with closing(open_store(str(shutil.copy(STORED.with_stem("format-3"), tmp_path)))) as store:
        check_format_3(store)


def test_a_redis_store_of_format_3_opens_whole(redis_program, tmp_path):
    with stored_redis(tmp_path, redis_program, 3) as address, closing(open_store(address)) as store:
        check_format_3(store)


def check_format_3(store):
    check_format_2(store)
    assert [(each.item, each.attribute, each.value, each.kind) for each in store.changes()] == [
        ("☂", "", None, "text"),
        ("☂", "genres", ["jazz", "swing"], "terms"),
        ("t1", "price", 0.5, "number"),
        ("t1", "stock", None, "number"),
    ]


def check_takes_products(store):
    assert store.changes() == []
    store.change([Change("t1", "stock", 3, "number")])
    assert [each.value for each in store.changes()] == [3]


def check_format_2(store):
    assert [entry[1:] for entry in store.read("1", 0, 9)] == [
        ("t1", 4.5, 10**15, "purchase", 2.0, "007"),
        ("t2", None, 10**15 + 1, None, None, None),
    ]
    assert items(store, "2") == [None]
    assert store.append([Write("1", "t1", receipts=[b"0"])]) == [False]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("pragma user_version = 99", "upgrade Offbeat"),
        ("pragma application_id = 0", "not an event"),
    ],
)
def test_another_database_is_refused_untouched(tmp_path, statement, message):
    path = Path(shutil.copy(STORED, tmp_path))
    with closing(sqlite3.connect(path)) as database:
        database.execute(statement)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=message):
        open_store(str(path))
    assert path.read_bytes() == before


def test_a_deletion_leaves_nothing_in_the_files(tmp_path):
    def on_disk():
        return any(b"embarrassing" in path.read_bytes() for path in tmp_path.iterdir())

    with closing(open_store(str(tmp_path / "events"))) as store:
        store.append([Write("a", "embarrassing")] * 300)
        assert on_disk()
        store.append([Write("a")])
        assert not on_disk()


def test_no_worker_commits_while_another_checkpoints(tmp_path, monkeypatch):
    """Those are the conditions of the WAL-reset bug in SQLite up to 3.51.2."""
    connect, commits = sqlite3.connect, []

    def commit_elsewhere(statement):
        if "wal_checkpoint" in statement:
            commits.append(commit := pool.submit(other.append, [Write("b", "x")]))
            commits.append(bool(wait([commit], 0.5).done))

    def traced(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_trace_callback(commit_elsewhere)
        return database

    path = str(tmp_path / "events")
    with closing(open_store(path)) as other, ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(sqlite3, "connect", traced)
        with closing(open_store(path)) as store:
            store.append([Write("a")])
        commit, overlapped = commits
        assert (commit.result(), overlapped) == ([True], False)


def test_a_full_file_keeps_none_of_a_batch(tmp_path):
    with closing(open_store(str(tmp_path / "events"))) as store:
        store._writer.execute("pragma max_page_count = 8")
        with pytest.raises(StoreError, match="full"):
            store.change([Change(str(at), "title", "x" * 200) for at in range(500)])
        assert store.changes() == []
        with pytest.raises(StoreError, match="full"):
            store.append([Write("a", "x" * 200, receipts=[b"%d" % at]) for at in range(500)])
        assert store.append([Write("a", "y", receipts=[b"0"])]) == [True]
        assert items(store, "a") == ["y"]


@pytest.mark.parametrize(
    ("setting", "value"),
    [("appendfsync", "everysec"), ("appendonly", "no"), ("maxmemory-policy", "allkeys-lru")],
)
def test_a_redis_that_could_lose_events_is_refused(redis_program, tmp_path, setting, value):
    with (
        redis_server(tmp_path, program=redis_program) as address,
        closing(open_store(address)) as store,
    ):
        store.check_durable()
        redis.Redis.from_url(address).config_set(setting, value)
        with pytest.raises(StoreError, match=f"run it with --{setting}"):
            store.check_durable()


def test_a_redis_that_hides_its_settings_is_taken_with_a_note(has_redis, tmp_path, caplog):
    caplog.set_level("INFO", "offbeat")
    hidden = "--rename-command", "CONFIG", ""
    with redis_server(tmp_path, None, *hidden) as address, closing(open_store(address)) as store:
        store.check_durable()
    assert "does not say" in caplog.text


def test_settings_that_redis_leaves_out_do_not_hide_the_others(redis_address, monkeypatch):
    answers = {}
    monkeypatch.setattr(redis.Redis, "config_get", lambda _, name, *more: answers.get(name, {}))
    with closing(open_store(redis_address)) as store:
        store.check_durable()
        answers["appendonly"] = {"appendonly": "no"}
        with pytest.raises(StoreError, match="run it with --appendonly yes,"):
            store.check_durable()


@pytest.mark.parametrize("option", ["decode_responses=True", "encoding=latin-1", "protocol=2"])
def test_an_option_for_other_programs_changes_nothing(redis_address, option):
    with closing(open_store(f"{redis_address}/0?{option}")) as store:
        store.check_durable()
        store.append([Write("é☂", "x")])
        assert [entry[0] for entry in store.entries()] == ["é☂"]


@pytest.mark.parametrize("option", ["pool=5", "connection_class=x", "credential_provider=x"])
def test_a_wrong_option_is_named(redis_address, option):
    with pytest.raises(StoreError, match=option.partition("=")[0]):
        open_store(f"{redis_address}?{option}")


def test_a_redis_store_of_format_1_opens_whole(redis_program, tmp_path):
    with (
        stored_redis(tmp_path, redis_program, 1) as address,
        closing(open_store(address)) as store,
        store.snapshot() as snapshot,
    ):
        assert snapshot.identity == "f78d7f690e13c797"
        receipts = set(snapshot.receipts)
        assert (len(receipts), len(list(snapshot.entries))) == (151, 156)
        plays = [(f"t{at}", at / 7, (1_735_689_600 + at) * 10**6) for at in range(150)]
        assert [entry[1:4] for entry in store.read("1", 0, 200)] == plays
        retry = Write("☂ /", "t1", receipts=[min(receipts)])
        assert store.append([retry, Write("☂ /", "t3")]) == [False, True]
        assert items(store, "☂ /") == [None, "t2", "t3"]
        assert (
            redis.Redis.from_url(address).hget("offbeat:store", "format") == b"%d" % FORMAT_VERSION
        )


def test_a_newer_redis_store_is_refused(redis_address):
    redis.Redis.from_url(redis_address).hset("offbeat:store", "format", FORMAT_VERSION + 1)
    with pytest.raises(StoreError, match="upgrade Offbeat"):
        open_store(redis_address)


@pytest.mark.parametrize(
    "form", ["redis://:{}@127.0.0.1:{}", "redis://:{}@127.0.0.1:x{}", "a://{}{}"]
)
def test_no_message_shows_a_password(form):
    with pytest.raises(StoreError) as raised:
        open_store(form.format("hunter2", free_port()))
    assert "hunter2" not in str(raised.value)
