import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import redis
from msgspec.structs import replace

from offbeat.data.interactions import DAY
from offbeat.errors import SettingsError
from offbeat.experiments import buffer, outbox
from offbeat.experiments.definition import HOUR, METRICS, Experiment, Variant
from offbeat.experiments.inference import Sample, mean_interval
from offbeat.experiments.log import log_file, open_log
from offbeat.experiments.page import _progress
from offbeat.experiments.records import Impression, Note, Outcome, list_id
from offbeat.experiments.results import read_results
from offbeat.experiments.tally import erase, tally
from offbeat.live.addresses import open_store
from offbeat.live.deletions import DeletionLog
from offbeat.live.events import LiveEvents
from offbeat.live.store import StoreError, Write, now

ALONE = Experiment(name="x", variants={"only one": Variant(share=1)}, window_hours=2)
#: Early in the day, so that the hours that a test adds stay within the day on which it writes.
START = now() // DAY * DAY + HOUR


@pytest.fixture
def log(address):
    with closing(open_log(address)) as log:
        log.start(ALONE, START)
        yield log


@pytest.fixture
def events(address, tmp_path):
    with closing(LiveEvents(open_store(address), DeletionLog(tmp_path / "deletions"))) as events:
        yield events


def posted(note):
    return Write("anyone", "a", message=outbox.message(ALONE, note))


def shown(user, hour, *items, id="list", fallbacks=0):
    time = START + round(hour * HOUR)
    return Note(*ALONE.assign(user), time, Impression(time, id, list(items), fallbacks, 0))


def event(user, hour, item, kind="target", guest=None, **more):
    time, roles = START + round(hour * HOUR), (kind == each for each in ("click", "target", "undo"))
    outcome, guest = Outcome(time, item, *roles, **more), guest and ALONE.assign(guest)[1]
    return Note(*ALONE.assign(user), time, outcome, guest=guest)


def counted(log, *batches):
    for batch in batches:
        tally(log, ALONE, batch, START)
    return read_results(log, ALONE).variants[0]


def totals(result):
    return [getattr(result, metric).total for metric in METRICS]


def everything_in(address):
    if "://" not in address:
        return b"".join(p.read_bytes() for p in log_file(address).parent.glob("*.impressions*"))
    with redis.Redis.from_url(address) as client:
        read = {b"hash": client.hgetall, b"list": lambda key: client.lrange(key, 0, -1)}
        return repr([read.get(client.type(key), str)(key) for key in client.scan_iter()]).encode()


def test_any_order_and_batching_gives_what_a_plain_count_does(log):
    rng, notes, expected = random.Random(0), [], []
    for user in map(str, range(60)):
        lists = [(rng.uniform(0, 9), rng.sample("abcdef", 2)) for _ in range(rng.randrange(4))]
        notes += [shown(user, at, *items, id=f"l{n}") for n, (at, items) in enumerate(lists)]
        own = [len(lists), 0, 0, 0]
        for _ in range(rng.randrange(12)):
            hour, item = rng.uniform(0, 12), rng.choice("abcdef")
            kind, named = rng.choice(["click", "target"]), rng.randrange(12)
            notes.append(event(user, hour, item, kind, list=f"l{named}"))
            follows = any(0 <= hour - at <= 2 and item in items for at, items in lists)
            own[1 + (kind == "target")] += named < len(lists) or follows
            after = named < len(lists) or any(at <= hour for at, _ in lists)
            own[3] += kind == "target" and after
        expected += [own] * bool(lists)
    rng.shuffle(notes)
    result = counted(log, *(notes[at : at + 40] for at in range(0, len(notes), 40)))
    columns = list(zip(*expected, strict=True))
    assert (result.users, totals(result)) == (len(expected), [*map(sum, columns)])
    plain = Sample(len(expected), sum(columns[3]), sum(each**2 for each in columns[3]))
    assert (result.all_targets.low, result.all_targets.high) == mean_interval(plain)


def test_a_refund_takes_a_target_back_once_all_of_it_is_returned(log):
    bought = [shown("ada", 0, "a"), event("ada", 1, "a", quantity=3), event("ada", 1, "b")]
    assert totals(counted(log, bought, [event("ada", 50, "a", "undo", quantity=2)])) == [1, 0, 1, 2]
    result = counted(log, [event("ada", 51, "a", "undo"), event("ada", 51, "c", "undo")])
    assert (totals(result), result.items_taken) == ([1, 0, 0, 1], 0)


def test_an_event_finds_its_list_or_its_purchase_days_later(log):
    id = list_id(START, False, 7)
    late = [event("ada", 24 * 5, "b", list=id), event("bob", 1, "a"), event("eve", 99, "a", "undo")]
    first = [shown(user, 0, "a", 'odd \0"\\', id=id) for user in ("ada", "bob", "eve")]
    assert counted(log, [*first, event("eve", 1, "a")]).targets.total == 1
    tally(log, ALONE, late, START + 5 * DAY)
    result = counted(log)
    assert (result.targets.total, result.items_taken, result.items_shown) == (2, 2, 2)


def test_an_event_stays_in_the_outbox_until_it_is_counted_and_counts_once(
    log, events, address, monkeypatch
):
    def crash(*_):
        raise StoreError("down")

    counted(log, [shown("ada", 0, "a")])
    write = posted(event("ada", 1, "a"))
    with closing(open_store(address)) as store:
        store.append([write] * 4 + [write._replace(receipts=[b"id"])] * 2)
    monkeypatch.setattr(outbox, "MOST_NOTES", 2)
    for owner, step in ((outbox, "tally"), (events, "dismiss")):
        with monkeypatch.context() as patch:
            patch.setattr(owner, step, crash)
            with pytest.raises(StoreError):
                outbox.deliver(events, log, ALONE, START)
    monkeypatch.setattr(buffer, "now", lambda: START + DAY)
    result = asyncio.run(buffer.Buffer(log, events, None).read(counted))
    assert (result.targets.total, events.outbox(9)) == (5, [])


def test_a_guests_purchase_is_not_lost_to_a_later_list_for_the_user(log):
    lists = [shown("guest:s", 0, "a"), shown("ada", 1.001, "b")]
    assert counted(log, lists, [event("ada", 1, "a", guest="guest:s")]).targets.total == 1
    assert totals(counted(log, [event("ada", 2, "a", guest="guest:s")])) == [2, 0, 1, 2]


def test_a_refund_without_a_session_finds_the_guest_who_bought(log):
    lists = [shown("guest:s", 0, "a", "b"), shown("ada", 2, "c")]
    bought = [*(event("ada", 1, item, guest="guest:s") for item in "ab"), event("ada", 3, "b")]
    assert totals(counted(log, lists, [*bought, event("ada", 4, "a", "undo")])) == [2, 0, 1, 2]
    assert totals(counted(log, [event("ada", 5, "b", "undo")])) == [2, 0, 1, 1]


def test_deleting_a_user_leaves_no_trace_and_a_late_note_brings_nothing_back(log, address):
    others = counted(log, [shown("bob", 0, "a"), event("bob", 1, "a")])
    counted(log, [shown("ada", 0, "a", "SECRET", fallbacks=1)], [event("ada", 1, "SECRET")])
    assert b"SECRET" in everything_in(address)
    erase(log, ALONE, {"ada": START + 2 * HOUR}, START)
    late = shown("ada", 1.9, "SECRET")
    assert counted(log, [late], [late._replace(arrived=START + 3 * HOUR)]) == others
    assert b"SECRET" not in everything_in(address)
    assert counted(log, [shown("ada", 3, "a")]).users == 2


def test_impressions_expire_and_the_results_stay(log, address):
    tally(log, ALONE, [shown("ada", 0, "a", id="OLD")], START - 31 * DAY)
    tally(log, ALONE, [shown("bob", 0, "a", id="NEW")], START - 28 * DAY)
    while log.expire(START // DAY):
        pass
    held = everything_in(address)
    assert (b"OLD" in held, b"NEW" in held) == (False, True)
    assert counted(log).lists.total == 2


def test_a_deletion_reaches_every_day(log, address):
    for day in range(3):
        tally(log, ALONE, [shown("ada", 24 * day, "SECRET")], START + day * DAY)
    erase(log, ALONE, {"ada": START + 3 * DAY}, START + 3 * DAY)
    assert b"SECRET" not in everything_in(address)


def test_writers_at_the_same_time_lose_nothing(log, address):
    def write(_):
        with closing(open_log(address)) as own:
            for _ in range(15):
                tally(own, ALONE, [shown("ada", 0, "a"), event("ada", 1, "a")], START)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(3)))
    assert (counted(log).users, totals(counted(log))) == (1, [45, 0, 45, 45])


def test_notes_wait_out_a_failure_and_count_once(log, events, address, monkeypatch):
    def failing(*arguments):
        if "://" in address:  # It is written, and the answer gets lost.
            tally(*arguments)
        raise StoreError("down")

    async def serve():
        waiting = buffer.Buffer(log, events, ALONE)
        with monkeypatch.context() as patch:
            patch.setattr(buffer, "tally", failing)
            for user in ("ada", "bob"):
                waiting.add(shown(user, 0, "a"))
                await waiting.flush()
        assert waiting.failing
        result = await waiting.read(counted)
        assert (result.users, result.lists.total, waiting.failing) == (2, 2, set())

    asyncio.run(serve())


def test_the_timeline_adds_up_and_shows_each_days_staleness(log):
    for day in range(5):
        notes = [shown(f"{day}", 0, "a", "b", fallbacks=day // 3)]
        notes += [event(f"{day}", 1, "z", unknown_item=day == 4) for _ in range(50)]
        tally(log, ALONE, notes, START + day * DAY)
    results = read_results(log, ALONE)
    points = [(p.users, p.fallback_share, p.unknown_item_share) for p in results.timeline]
    assert points == [(1, 0, 0), (2, 0, 0), (3, 0, 0), (4, 0.5, 0), (5, 0.5, 1)]
    assert "100% of the latest events" in results.warnings[0]


def test_a_wide_early_interval_does_not_flatten_the_chart(log):
    pair = Experiment(name="x", variants={name: Variant(share=0.5) for name in "ab"})
    notes = [shown(str(n), 0, "a") for n in range(80)] + [event("0", 1, "a")]
    notes += [event(str(n), 1, "a") for n in range(1, 26)]
    tally(log, pair, [note._replace(variant="ab"[int(note.key, 16) % 2]) for note in notes], START)
    results = read_results(log, pair)
    estimate = results.variants[1].all_targets
    assert estimate.lift < _progress(results).layout["yaxis"]["range"][1] < estimate.lift_high


def test_an_experiment_cannot_change_once_it_has_users(log):
    changed = replace(ALONE, variants={"only one": Variant(share=1, options={"n": 3})})
    log.start(changed, START)
    log.start(ALONE, START)
    counted(log, [shown("ada", 0, "a")])
    log.start(replace(ALONE, lift=0.05), START)
    with pytest.raises(SettingsError, match=r"variants\.only one: it differs"):
        log.start(changed, START)
    log.start(replace(changed, name="y"), START + 1)
    assert (log.find(None).name, log.find("x").lift) == ("y", 0.05)
