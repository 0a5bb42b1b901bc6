"""Experiments: how often they are right on simulated visitors, and what they cost the service.

The visitors are generated listeners, who play what they like of a fitted model's list, and a little
else. They come back for some days. Their sums go to the function that writes the page's sentence.
The first run also fills the large logs through the server's own code, and keeps them.
"""

import http.client
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path
from statistics import median

import numpy as np
import redis

import offbeat
from benchmarks import logs, serving
from benchmarks.harness import SCRATCH, Table, duration
from offbeat.experiments.definition import HOUR, Experiment, Variant, read_experiment
from offbeat.experiments.inference import Sample
from offbeat.experiments.log import open_log
from offbeat.experiments.records import Impression, Note, Outcome, list_id
from offbeat.experiments.results import read_results
from offbeat.experiments.tally import tally
from offbeat.experiments.verdict import judge
from offbeat.live.store import now
from offbeat.synthetic.music import generate
from tests.live_servers import AUTHORIZATION, KEY, offbeat_server, redis_server, wait_for

DAYS, PILOT_DAYS = 30, 3
STORES = ("SQLite", "Redis")
EQUAL = 'name = "equal"\nretention_days = 366\n[variants.a]\n[variants.b]\n'
#: Shares; targets per user; and the tail index of how active users are. At 2, it has no variance.
DESIGNS = {
    "Half and half": ((0.5, 0.5), 1, 4),
    "1 target for 10 users": ((0.5, 0.5), 0.1, 4),
    "Shares of 90% and 10%": ((0.9, 0.1), 1, 4),
    "Four variants": ((0.25,) * 4, 1, 4),
    "Heavy users": ((0.5, 0.5), 1, 2.2),
    "Heavy users, 90% and 10%": ((0.9, 0.1), 1, 2.2),
}


def run(quick):
    SCRATCH.mkdir(parents=True, exist_ok=True)
    music = generate(users=600, items=500, events=30_000)
    small = offbeat.Recommender().fit(music.plays, music.tracks)
    yield decisions(appetites(small), 50 if quick else 500)
    table = Table("The service, with one worker", ["Trial", *STORES])
    small = with_detector(small)
    for trial, recommender in (
        (throughput, with_detector(offbeat.Recommender().fit(logs.load("ml-1m")))),
        (large_logs, small),
        (kills, small),
        (fuzzing, small),
    ):
        # Only the kills run side by side, since they time nothing.
        with ThreadPoolExecutor(2 if trial is kills else 1) as pool:
            runs = [pool.submit(in_folder, trial, recommender, kind, quick) for kind in STORES]
        for (name, first), (_, second) in zip(*(each.result() for each in runs), strict=True):
            table.add(name, first, second)
    yield table


def appetites(recommender):
    """How much each of some new listeners likes the model's list, with a mean of 1."""
    plays = generate(users=1000, items=500, events=30_000).plays
    liked = []
    for items in plays.group_by("user", maintain_order=True).agg("item")["item"].to_list():
        half = len(items) // 2
        liked.append(0.5 + len({*recommender.recommend(history=items[:half])} & {*items[half:]}))
    return np.array(liked) / np.mean(liked)


def decisions(appetite, trials):
    table = Table(
        f"{trials} experiments of each design, read every day",
        [
            "Design",
            f"Equal variants: a winner within {DAYS} days",
            "The same, with ordinary intervals",
            f"Lift of 10%: users asked for after {PILOT_DAYS} days (median)",
            "Found by then",
            "Found at that last look alone",
        ],
    )
    rng = np.random.default_rng(0)
    for name, (shares, rate, tail) in DESIGNS.items():
        variants = {str(at): Variant(share=share) for at, share in enumerate(shares)}
        experiment, shop = Experiment(name=name, variants=variants), (appetite * rate, tail, shares)
        wrong = naive = 0
        for _ in range(trials):
            looks = daily(visits(rng, *shop, 0, rng.integers(DAYS, size=500 * DAYS))[:DAYS])
            wrong += any(judge(experiment, each).leader for each in looks)
            naive += any(map(ordinary_test, looks))
        asked, by_then, at_last = np.transpose([find(rng, experiment, shop) for _ in range(trials)])
        shown = (f"{each:.1%}" for each in (wrong / trials, naive / trials))
        table.add(
            name, *shown, int(median(asked)), f"{by_then.mean():.1%}", f"{at_last.mean():.1%}"
        )
    return table


def find(rng, experiment, shop):
    """The users that the page asks for, and whether the last variant's lift is found with them."""
    early = rng.integers(PILOT_DAYS, size=1000 * PILOT_DAYS)
    sums = visits(rng, *shop, 0.1, early)
    more = judge(experiment, daily(sums)[PILOT_DAYS - 1]).more_users or 0
    days = DAYS if more else PILOT_DAYS
    sums += visits(rng, *shop, 0.1, rng.integers(PILOT_DAYS, DAYS, size=more))
    best = [*experiment.variants][-1]
    found = [judge(experiment, each).leader == best for each in daily(sums[:days])]
    return len(early) + more, any(found), found[-1]


def visits(rng, appetite, tail, shares, lift, arrival):
    """Days × variants × what each day adds to a `Sample`. The last variant has the `lift`."""
    variant = np.cumsum(shares)[:-1].searchsorted(rng.random(len(arrival)))
    activity = (1 + rng.pareto(tail, len(arrival))) * (tail - 1) / tail
    rate = rng.choice(appetite, len(arrival)) * activity * (1 + lift * (variant == len(shares) - 1))
    targets = rng.poisson(rate)
    user = np.repeat(np.arange(len(arrival)), targets)
    day = np.minimum(arrival[user] + rng.geometric(0.4, len(user)) - 1, DAYS)
    day = np.sort(user * (DAYS + 1) + day) % (DAYS + 1)
    earlier = np.arange(len(user)) - (np.cumsum(targets) - targets)[user]
    size, cell = (DAYS + 1) * len(shares), day * len(shares) + variant[user]
    columns = (arrival * len(shares) + variant, None), (cell, None), (cell, 2 * earlier + 1)
    sums = np.stack([np.bincount(*each, minlength=size) for each in columns], axis=1)
    return sums.reshape(DAYS + 1, len(shares), 3).astype(np.int64)


def daily(sums):
    return [[Sample(*each) for each in day] for day in sums.cumsum(axis=0).tolist()]


def ordinary_test(samples):
    """A 95% interval for one look, of the last variant against the first."""
    a, b = samples[0], samples[-1]
    return abs(a.mean - b.mean) > 1.96 * (a.variance / a.users + b.variance / b.users) ** 0.5


def with_detector(recommender):
    """So that no server learns one in the background."""
    return recommender._with(dance=recommender.detector())


def in_folder(trial, recommender, kind, quick):
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        recommender.save(model := Path(folder, "model.offbeat"))
        model.with_name("equal.toml").write_text(EQUAL)
        return list(trial(recommender, model, kind, quick))


def store_in(folder, kind, *settings):
    if kind == "Redis":
        return redis_server(folder / "redis", None, *settings)
    return nullcontext(str(folder / "model.events"))


@contextmanager
def experimenting(model, store, *options):
    file = model.with_name("equal.toml")
    with offbeat_server(model, "--store", store, "--experiment", file, *options) as server:
        serving.post(server, "/recommend", history=[], experiment=False)
        yield server


def throughput(recommender, model, kind, quick):
    """The requests of `serving`. Each history has a session, so that every list is recorded."""
    lines = serving.queries(recommender, model).read_text().splitlines()
    bodies = [{"session": at} | json.loads(line) for at, line in enumerate(lines)]
    bodies = serving.write_bodies(model, bodies)
    with (
        store_in(model.parent, kind) as store,
        offbeat_server(model, "--store", store) as plain,
        experimenting(model, store) as server,
    ):
        for user in recommender.users.values[::10]:
            serving.post(plain, "/events", events=[serving.event(recommender, user)] * 3)
        runs = taking_turns(plain, server, "/recommend", bodies, quick)
        recorded = lists_in(server.get("/experiment").json())
        assert recorded >= sum(totals["requests"] for _, totals in runs)
        yield "`/recommend` on ml-1m, during an experiment", compared(runs)
        events = [{"events": [serving.event(recommender, u)]} for u in recommender.users.values]
        runs = taking_turns(plain, server, "/events", serving.write_bodies(model, events), quick)
        yield "`/events`, one in a request, during an experiment", compared(runs)


def taking_turns(plain, server, path, bodies, quick):
    """Load on each server by turns, so that a slow spell falls on both."""
    runs = []
    for _ in range(2 if quick else 5):
        runs.append([serving.load(each.base_url.join(path), bodies, 2) for each in (plain, server)])
        server.get("/experiment").raise_for_status()  # waits until everything is counted
    return runs


def compared(runs):
    without, during = serving.medians(runs, "rate")
    return f"{during:,.0f} a second; without {without:,.0f} ({during / without:.0%})"


def large_logs(recommender, model, kind, quick):
    """While wrk asks for lists, the results are asked for again and again, as JSON and as HTML."""
    bodies = serving.write_bodies(model, [{"user": user} for user in recommender.users.values])
    for size in (20_000, 200_000) if quick else (100_000, 10_000_000):
        with (
            filled(model, kind, size) as store,
            experimenting(model, store, "--lossy-store", "--new-store") as server,
        ):
            url, seconds = server.base_url.join("/recommend"), []
            calm, wrk = serving.load(url, bodies, 2), serving.start_load(url, bodies, 2)
            while wrk.poll() is None:
                for path in ("/experiment/report", "/experiment"):
                    answer = server.get(path).raise_for_status()
                    seconds.append(answer.elapsed.total_seconds())
            busy = serving.finish_load(wrk)
            assert lists_in(answer.json()) >= size
            assert not busy["failed"]
            status = Path(f"/proc/{server.process.pid}/status").read_text()
        peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
        yield f"Results over {size:,} impressions, under load", f"{duration(max(seconds))} at most"
        text = f"{duration(busy['p99'])}; otherwise {duration(calm['p99'])}"
        yield "p99 of `/recommend` meanwhile", text
        yield "The server's peak memory", f"{peak:.0f} MB"


@contextmanager
def filled(model, kind, size):
    """A store whose log has `size` lists of 10 items, 10 for each user, over the last month."""
    (folder := SCRATCH.absolute() / f"impressions-{kind}-{size}").mkdir(exist_ok=True)
    experiment = read_experiment(model.with_name("equal.toml"))
    with store_in(folder, kind, "--appendonly", "no") as store:
        if kind == "Redis":
            wait_for(lambda: has_loaded(store))
        with closing(open_log(store)) as log:
            log.start(experiment, now())
            held = sum(each.lists.total for each in read_results(log, experiment).variants)
            if held < size:
                fill(log, experiment, range(held // 10, size // 10))
        if kind == "Redis" and held < size:
            with redis.Redis.from_url(store, socket_timeout=600) as client:
                client.save()
        yield store


def has_loaded(address):
    with suppress(redis.BusyLoadingError), redis.Redis.from_url(address) as client:
        return not client.info("persistence")["loading"]


def fill(log, experiment, users):
    rng, hours = np.random.default_rng(0), 24 * DAYS
    items = np.array([f"p{at}" for at in range(50_000)], object)
    for hour, some in enumerate(np.array_split(users, hours)):
        time, notes = now() - (hours - hour) * HOUR, []
        lists = items[(len(items) ** rng.random((len(some), 10, 10))).astype(int)].tolist()
        for user, own in zip(some.tolist(), lists, strict=True):
            place = experiment.assign(f"user-{user}")
            for at, each in enumerate(own):
                shown = Impression(time, list_id(time, False, at), each, 0, 3)
                notes.append(Note(*place, time, shown))
            if user % 3 == 0:
                notes.append(Note(*place, time, Outcome(time, own[0][0], False, True)))
        tally(log, experiment, notes, time)


def kills(recommender, model, kind, quick):
    """Clients ask for lists and, in every other run, post events too. An event without an answer
    is sent again after the restart."""
    times, users, numbers = 3 if quick else 20, recommender.users.values[:50], count()
    sent, unanswered, ages = [], [], []

    def client(port, with_events, listed):
        connection = http.client.HTTPConnection("127.0.0.1", port)

        def post(path, **body):
            headers = AUTHORIZATION | {"Content-Type": "application/json"}
            connection.request("POST", path, json.dumps(body), headers)
            with connection.getresponse() as response:
                assert (response.status, bool(response.read())) == (200, True)

        with closing(connection), suppress(OSError, http.client.HTTPException):
            while True:
                post("/recommend", user=(user := random.choice(users)))
                listed.append(time.monotonic())
                if with_events:
                    sent.append(
                        event := {"user": user, "item": f"p{next(numbers)}", "id": next(numbers)}
                    )
                    unanswered.append(event)
                    post("/events", events=[event])
                    unanswered.remove(event)

    with store_in(model.parent, kind) as store:
        for turn in range(times + 1):
            with experimenting(model, store) as server:
                for user in users if not turn else ():
                    serving.post(server, "/recommend", user=user)
                serving.post(server, "/events", events=unanswered)
                unanswered.clear()
                results, listed = server.get("/experiment").json(), []
                if turn == times:
                    break
                with ThreadPoolExecutor(4) as pool:
                    port = server.base_url.port
                    clients = [pool.submit(client, port, turn % 2, listed) for _ in range(4)]
                    time.sleep(random.uniform(0.3, 1.3))
                    server.process.kill()
                    killed = time.monotonic()
                [each.result() for each in clients]
            with closing(open_log(store)) as log:
                kept = sum(each.lists.total for each in read_results(log, log.find(None)).variants)
            first_lost = sorted(listed)[kept - lists_in(results) :][:1]
            ages += [killed - at for at in first_lost]
    counted = sum(each["all_targets"]["total"] for each in results["variants"])
    yield f"`kill -9` under load, {times} times", f"{counted:,} events counted of {len(sent):,}"
    yield "The oldest list that a kill lost", duration(max([0, *ages]))


def fuzzing(_, model, kind, quick):
    """Half of the users are in an external variant, so that their reports are taken."""
    model.with_name("equal.toml").write_text(f"{EQUAL}external = true\n")
    paths = "^/(experiment|experiment/report|impressions|recommend|events|users/.*)$"
    with store_in(model.parent, kind) as store, experimenting(model, store) as server:
        command = [
            *(Path(sys.executable).with_name("schemathesis"), "run", "--seed", 1, "--no-color"),
            *(server.base_url.join("/openapi.json"), "--max-examples", 10 if quick else 50),
            *("--header", f"Authorization: Bearer {KEY}", "--include-path-regex", paths),
            *("--checks", "not_a_server_error,response_schema_conformance"),
        ]
        done = subprocess.run(map(str, command), capture_output=True, text=True, cwd=model.parent)
        failures = re.findall(r'refusals_total{status="5.*} (.*)', server.get("/metrics").text)
        assert lists_in(server.get("/experiment").json())
        assert "problem" not in server.get("/health").json()
    if done.returncode:
        print(done.stdout, done.stderr, file=sys.stderr)
    cases = int(re.search(r"(\d+) generated", done.stdout)[1])
    text = f"{sum(map(float, failures)):.0f} with 5xx of {cases:,} cases"
    yield "schemathesis", text + "; its checks failed" * bool(done.returncode)


def lists_in(results):
    return sum(each["lists"]["total"] for each in results["variants"])
