"""The HTTP service under load from wrk and schemathesis, all on 127.0.0.1."""

import http.client
import json
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from statistics import median

import offbeat
from benchmarks import logs
from benchmarks.harness import SCRATCH, Table, duration
from benchmarks.plain_servers import committer
from offbeat.live.addresses import open_store
from tests.live_servers import AUTHORIZATION, KEY, free_port, listening, offbeat_server, wait_for

CLIENTS = 16
SCRIPT = Path(__file__).with_name("load.lua")


def run(quick):
    table = Table("Serving ml-1m with one worker", ["Trial", "Measured"])
    SCRATCH.mkdir(parents=True, exist_ok=True)
    recommender = offbeat.Recommender().fit(logs.load("ml-1m"))
    for trial in (throughput, durable_events, kills, products, swaps, fuzzing, many_users):
        with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
            recommender.save(model := Path(folder, "model.offbeat"))
            for cells in trial(recommender, model, quick):
                table.add(*cells)
    yield table


def throughput(recommender, model, quick):
    """Half of the requests name a user, a tenth of whom have live events; half bring a history."""
    bodies = queries(recommender, model)
    with idle_server(model) as server, baseline("empty") as empty, baseline("bare") as bare:
        for user in recommender.users.values[::10]:
            post(server, "/events", events=[event(recommender, user) for _ in range(3)])
        urls = server.base_url.join("/recommend"), empty, bare
        # Taking turns, so that a slow spell of the machine falls on all.
        runs = [[load(url, bodies, 1 if quick else 3) for url in urls] for _ in range(5)]
    (rate, empty_rate, bare_rate), (p99, empty_p99, _) = medians(runs, "rate"), medians(runs, "p99")
    share = f"{rate:,.0f} a second; empty handler {empty_rate:,.0f} ({rate / empty_rate:.0%})"
    yield "`/recommend`, saturated", share
    tail = f"{duration(p99)}; empty handler {duration(empty_p99)} ({p99 / empty_p99:.1f}×)"
    yield "Its p99", tail
    text = f"{bare_rate:,.0f} a second ({rate / bare_rate:.0%})"
    yield "The same, against uvicorn with no framework", text


def durable_events(recommender, model, quick):
    """One event a request."""
    events = [{"events": [event(recommender, user)]} for user in recommender.users.values]
    bodies, seconds = write_bodies(model, events), 1 if quick else 3
    with idle_server(model) as server, baseline("committing", model.with_name("a")) as plain:
        urls = server.base_url.join("/events"), plain
        runs = [[load(url, bodies, seconds) for url in urls] for _ in range(3)]
    rate, served = medians(runs, "rate")
    loop = median(commit_rate(model.with_name("b"), seconds) for _ in range(3))
    for rival, each in (("a handler", served), ("a loop with no HTTP", loop)):
        text = f"{rate:,.0f} a second; {rival} that commits each {each:,.0f} ({rate / each:.1f}×)"
        yield f"Durable events, {CLIENTS} clients", text


def commit_rate(path, seconds):
    commit, end = committer(path), time.perf_counter() + seconds
    for done in count():
        if time.perf_counter() > end:
            return done / seconds
        commit(done % 6000, done)


def kills(recommender, model, quick):
    """Half of the clients post events. The others post products, of which every tenth is new."""
    times, numbers = 3 if quick else 20, count()
    acknowledged = {"/events": set(), "/items": set()}
    known = [*map(str, recommender.items.values)]

    def product(number):
        """Each has an attribute to itself, so that no later post hides its loss."""
        turn, at = divmod(number, len(known))
        item = known[at] if number % 10 else f"new-{number}"
        return item, f"stock {turn}"

    def body(path, number):
        if path == "/events":
            return {"events": [{"user": number % 1000, "item": number}]}
        item, attribute = product(number)
        return {"items": [{"item": item, attribute: number}]}

    def write(port, path):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        with closing(connection), suppress(OSError, http.client.HTTPException):
            for number in numbers:
                headers = AUTHORIZATION | {"Content-Type": "application/json"}
                connection.request("POST", path, json.dumps(body(path, number)), headers)
                with connection.getresponse() as response:
                    if response.status == 200:
                        acknowledged[path].add(number)
                    response.read()

    for _ in range(times):
        with ThreadPoolExecutor(CLIENTS) as clients, offbeat_server(model) as server:
            before = len(acknowledged["/items"])
            for path in [*acknowledged] * (CLIENTS // 2):
                clients.submit(write, server.base_url.port, path)
            wait_for(lambda before=before: len(acknowledged["/items"]) > before)
            time.sleep(random.uniform(0.2, 0.7))
            server.process.kill()
    with closing(open_store(str(model.with_suffix(".events")), create=False)) as store:
        kept = {
            "events": ({int(entry.item) for _, entry in store.entries()}, acknowledged["/events"]),
            "products": ({change.value for change in store.changes()}, acknowledged["/items"]),
        }
    text = "; ".join(
        f"{len(sent - found)} lost of {len(sent):,} acknowledged {name}"
        for name, (found, sent) in kept.items()
    )
    yield f"`kill -9` under write load, {times} times", text


def products(recommender, model, quick):
    """From the post to the end of the next list, one at a time, on ml-1m and on the groceries."""
    log = logs.path("groceries")
    groceries = offbeat.Recommender().fit(log, log.with_name("products.parquet"))
    for each in (recommender, groceries):
        each.save(own := model.with_name(f"{len(each.items)}.offbeat"))
        user, known = each.users.values[0], each.items.values
        row = each.catalog.attributes.row(0, named=True) if each.catalog else {}
        posts = {
            "A stock figure": lambda at, known=known: [{"item": known[at], "stock": at}],
            "1,000 stock figures": lambda at, known=known: [
                {"item": item, "stock": at} for item in known[:1000]
            ],
            "A new product": lambda at, row=row: [{**row, "item": f"new-{at}", "stock": 1}],
        }
        with idle_server(own) as server:
            for name, items in posts.items():
                seconds = []
                for at in range(3 if quick else 11):
                    started = time.perf_counter()
                    post(server, "/items", items=items(at))
                    post(server, "/recommend", user=user, where="stock > 0")
                    seconds.append(time.perf_counter() - started)
                yield f"{name} and the next list, {len(known):,} items", duration(median(seconds))


def swaps(recommender, model, quick):
    times, bodies = 3 if quick else 20, queries(recommender, model)
    recommender.save(first := model.with_name("first"))
    other = offbeat.Recommender(accuracy_budget=None).fit(logs.load("ml-latest-small"))
    other.save(second := model.with_name("second"))
    with offbeat_server(model) as server:
        wrk = start_load(server.base_url.join("/recommend"), bodies, 10 * times)
        for swap in range(times):
            source, expected = (first, recommender) if swap % 2 else (second, other)
            shutil.copy(source, model.with_name("draft")).replace(model)
            users = len(expected.users)
            wait_for(lambda users=users: server.get("/model").json()["users"] == users, 10)
        wrk.send_signal(signal.SIGINT)
        totals = finish_load(wrk)
    text = f"{totals['failed']} failed of {totals['requests']:,}"
    yield f"{times} model swaps under load", text


def fuzzing(_, model, quick):
    with offbeat_server(model) as server:
        command = [
            *(Path(sys.executable).with_name("schemathesis"), "run", "--seed", 1, "--no-color"),
            *(server.base_url.join("/openapi.json"), "--max-examples", 20 if quick else 300),
            *("--header", f"Authorization: Bearer {KEY}"),
            *("--checks", "not_a_server_error,response_schema_conformance"),
        ]
        done = subprocess.run(map(str, command), capture_output=True, text=True, cwd=model.parent)
        failures = re.findall(
            r'offbeat_refusals_total{status="5.*} (.*)', server.get("/metrics").text
        )
    if done.returncode:
        print(done.stdout, done.stderr, file=sys.stderr)
    cases = int(re.search(r"(\d+) generated", done.stdout)[1])
    text = f"{sum(map(float, failures)):.0f} with 5xx of {cases:,} cases"
    text += "; its checks failed" if done.returncode else ""
    yield "schemathesis", text


def many_users(recommender, model, quick):
    """Each user posts an event and then asks for a list."""
    users, memory = 50_000 if quick else 1_000_000, []
    with idle_server(model) as server:
        for tenth in range(10):
            names = [f"new-{at}" for at in range(tenth, users, 10)]
            for at in range(0, len(names), 1000):
                post(server, "/events", events=[event(recommender, u) for u in names[at:][:1000]])
            bodies = write_bodies(model, [{"user": name} for name in names])
            wrk = start_load(server.base_url.join("/recommend"), bodies, 120)
            asked = lists_served(server) + len(names)
            while lists_served(server) < asked and wrk.poll() is None:
                time.sleep(0.1)
            wrk.send_signal(signal.SIGINT)
            assert not finish_load(wrk)["failed"]
            status = Path(f"/proc/{server.process.pid}/status").read_text()
            memory.append(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024)
    text = ", ".join(f"{memory[at - 1]:.0f} MB at {users * at // 10:,}" for at in (1, 5, 10))
    yield "Memory, by distinct users", text


@contextmanager
def idle_server(model):
    """`offbeat_server`, once it has finished learning its detector in the background."""
    with offbeat_server(model) as server:
        post(server, "/contexts", history=[])
        yield server


@contextmanager
def baseline(name, *arguments):
    port = free_port()
    with listening(
        [sys.executable, "-m", "benchmarks.plain_servers", port, name, *arguments], port
    ):
        yield f"http://127.0.0.1:{port}/"


def medians(runs, key):
    return [median(totals[key] for totals in side) for side in zip(*runs, strict=True)]


def lists_served(server):
    return float(re.search(r'_count{route="/recommend"} (.*)', server.get("/metrics").text)[1])


def queries(recommender, model):
    chance, histories = random.Random(0), recommender.fitted.histories.in_time_order()
    bodies = []
    for row, user in enumerate(recommender.users.values):
        latest = histories.block(row, row + 1).item[-chance.randint(1, 50) :]
        bodies += [{"user": user}, {"history": recommender.items.decode(latest).to_list()}]
    chance.shuffle(bodies)
    return write_bodies(model, bodies)


def event(recommender, user):
    return {"user": user, "item": random.choice(recommender.items.values), "rating": 4}


def post(server, path, **body):
    server.post(path, json=body).raise_for_status()


def write_bodies(model, bodies):
    path = model.with_name("bodies.jsonl")
    path.write_text("\n".join(map(json.dumps, bodies)))
    return path


def load(url, bodies, seconds):
    totals = finish_load(start_load(url, bodies, seconds))
    assert not totals["failed"], totals
    return totals


def start_load(url, bodies, seconds):
    command = ["wrk", "-t1", f"-c{CLIENTS}", f"-d{seconds}s", "-s", SCRIPT, url, "--", bodies, KEY]
    return subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)


def finish_load(wrk):
    return json.loads(wrk.communicate()[0].splitlines()[-1])
