import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from urllib.parse import quote

import polars as pl
import pytest
from live_servers import KEY
from prometheus_client.parser import text_string_to_metric_families

from offbeat import Event
from offbeat.server import messages

JSON = {"content-type": "application/json"}


@pytest.mark.parametrize(
    "query",
    [
        {"user": 1},
        {"user": "1", "n": 3, "adventure": 1, "repeats": True},
        {"user": "nobody"},
        {"history": []},
        {"history": ["t5", "nothing", "t9"], "where": "price < 1 and stock > 0"},
        {"user": 2, "history": ["t5"], "allow": ["t1", "t2", "t3"], "deny": ["t2"]},
    ],
)
def test_lists_are_the_library_s(server, library, query):
    answer, expected = server.ask("/recommend", **query), library.recommend(**query)
    assert [(e["item"], e["score"], e["source"]) for e in answer["items"]] == list(
        zip(expected.items, expected.scores, expected.sources, strict=True)
    )
    assert answer.get("unknown_items", []) == list(expected.unknown_items)
    assert answer.get("unknown_user", False) == expected.unknown_user
    body = json.dumps(query).encode().ljust(300_000)  # arrives in several pieces
    assert server.post("/recommend", content=body, headers=JSON).json() == answer


def test_reasons_similar_items_and_predictions_are_the_library_s(server, library):
    history = [{"item": "t5", "rating": 5, "time": "2025-03-01T12:00:00Z"}, "t9"]
    events = [Event("t5", 5, datetime(2025, 3, 1, 12, tzinfo=UTC)), "t9"]
    answer = server.ask("/recommend", history=history, explain=True)["items"]
    frame = library.recommend(history=events, explain=True).to_polars()
    for column in ("item", "reason", "because", "lifted"):
        assert [entry[column] for entry in answer] == frame[column].to_list()
    similar = server.ask("/similar", item="t5", n=4)["items"]
    assert [entry["item"] for entry in similar] == library.similar("t5", 4).items
    pairs = pl.DataFrame({"user": ["1", "nobody", "2", "1"], "item": ["t5", "t5", "t7", "nothing"]})
    predicted = server.ask("/predict", pairs=pairs.to_dicts())["predictions"]
    assert predicted == library.predict(pairs).to_dicts()


@pytest.mark.parametrize("user", [3, "newcomer"])
def test_an_event_shapes_the_very_next_answers(server, library, user):
    before, pairs = server.listed(user=user), [{"user": user, "item": "t5"}]
    predicted = server.ask("/predict", pairs=pairs)
    played = [Event(before[0], 5), Event("nothing", 5), Event(before[1], 5)]
    assert server.record(user, *(event.item for event in played), rating=5)["accepted"] == 3
    assert server.listed(user=user) == library.recommend(user, played).items != before
    assert server.ask("/predict", pairs=pairs) != predicted
    assert server.history(user)[-2:] == before[:2]


def test_a_retry_counts_once_even_at_the_same_moment(server):
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(lambda at: server.record("retrier", f"t{at % 4 + 1}", id=at % 4), range(24))
        )
    assert sum(answer["accepted"] for answer in answers) == 4
    assert sum(answer["duplicates"] for answer in answers) == 20
    assert sorted(server.history("retrier")) == ["t1", "t2", "t3", "t4"]
    assert server.record("another", "t1", id=0)["accepted"] == 1


def test_a_user_s_changes_of_context_can_be_read(server, library):
    expected, answer = library.contexts(4), server.get("/users/4").json()
    assert answer["changes"] == expected.events.filter("change")["position"].to_list() != []
    assert (answer["start"], answer["description"]) == expected[1:]
    assert server.ask("/contexts", user=4, n=2)["events"] == answer["events"][-2:]


def test_a_deleted_user_starts_again_and_stays_deleted(model, serving, address):
    with serving(model, address) as server:
        server.record(5, "t1")
        assert server.delete("/users/5").status_code == 204
        assert server.ask("/recommend", user=5) == server.ask("/recommend", user="nobody")
        assert "5" not in server.get("/users?search=5").json()
        [prediction] = server.ask("/predict", pairs=[{"user": 5, "item": "t1"}])["predictions"]
        assert prediction["source"] == "global_mean"
        server.record(5, "t2")
    with serving(model, address) as server:
        assert server.history(5) == ["t2"]


@pytest.mark.parametrize("user", ["/near", "near/", "near//", "near?x#", "near%2F", "ü near"])
def test_a_deletion_names_exactly_one_user(server, user):
    server.record("near", "t1", id=1)
    server.record(user, "t2")
    assert server.delete(f"/users/{quote(user, safe='')}").status_code == 204
    assert (server.history("near"), server.history(user)) == (["t1"], [])


@pytest.mark.parametrize("path", ["/users/6/", "/users/6/events", "/users/Jos%E9"])
def test_a_slip_in_the_path_is_not_acknowledged_as_a_deletion(server, path):
    answer = server.delete(path)
    assert (answer.status_code, answer.json()["error"][:5]) == (400, "user:")


def test_a_live_rating_outside_the_scale_counts_as_its_nearest_end(server):
    def predicted(rating):
        server.record(user := f"gave {rating}", "t1", rating=rating)
        server.record(user, "t2", rating=3)
        return server.ask("/predict", pairs=[{"user": user, "item": "t5"}])["predictions"][0]

    low, lowest, high, highest = (predicted(rating)["prediction"] for rating in (1, 0, 5, 100))
    assert lowest == low < high == highest


def events(**fields):
    return {"events": [{"user": "careless", "item": "t1"}, {"user": "u", "item": "t1", **fields}]}


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("recommend", {}, "`user` or a `history`"),
        ("recommend", {"user": 1, "n": messages.MAX_N + 1}, "n: "),
        ("recommend", {"user": 1, "adventure": 2}, "adventure: "),
        ("recommend", {"user": 1, "explian": True}, "explian"),
        ("recommend", {"user": True}, "user: "),
        ("recommend", {"user": 1, "where": "colour = 1"}, "`where`"),
        ("recommend", {"history": "t1"}, "history: "),
        ("recommend", {"history": [1] * (messages.MAX_HISTORY + 1)}, "history: "),
        ("similar", {"item": "nothing"}, "no item 'nothing'"),
        ("predict", {"pairs": [{"user": 1}]}, "`item`"),
        ("events", events(item=""), "events[1].item: "),
        ("events", events(item=10**300), "events[1].item: "),
        ("events", events(rating="nan"), "events[1].rating: "),
        ("events", events(time=1_735_689_600_000), "events[1].time: "),
        ("events", events(time="9999-01-01T00:00:00Z"), "events[1].time: "),
        ("events", b"", "body: it is empty"),
        ("events", b"null", "body: "),
        ("events", b'{"events": [', "body: it is not JSON"),
        ("recommend", b'{"user": "\xff"}', "body: it is not JSON"),
        ("recommend", b'{"user": "\\ud800"}', "body: it is not JSON"),
        pytest.param("recommend", b"[" * 50_000, "body: ", id="deep"),
    ],
)
def test_a_bad_request_names_the_field_and_keeps_nothing(server, path, body, named):
    content = body if isinstance(body, bytes) else json.dumps(body)
    response = server.post(f"/{path}", content=content, headers=JSON)
    assert response.status_code == 400
    assert named in response.json()["error"]
    assert server.history("careless") == []


@pytest.mark.parametrize("wrap", [b"".join, iter], ids=["announced", "chunked"])
def test_a_body_past_the_limit_is_refused(server, wrap):
    parts = [b'{"user": 1}', b" " * messages.MAX_BODY_BYTES]
    assert server.post("/recommend", content=wrap(parts), headers=JSON).status_code == 413


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "shop.example"}, 403),
        ({"host": "localhost.shop.example"}, 403),
        ({"origin": "https://shop.example"}, 403),
        ({"origin": "null"}, 403),
        ({"forwarded": "for=192.0.2.7"}, 403),
        ({"X-Forwarded-Proto": "https"}, 403),
        ({"x-real-ip": "192.0.2.7"}, 403),
        ({"via": "1.1 proxy"}, 403),
        ({"cf-connecting-ip": "192.0.2.7"}, 403),
        ({"x-trivia": "via 192.0.2.7"}, 200),
        ({"content-type": "text/plain"}, 415),
        ({"content-type": "text/plain; application/json"}, 415),
        ({"content-type": "Application/JSON; charset=utf-8"}, 200),
        ({"host": "localhost:81", "origin": "http://localhost:81"}, 200),
        ({"host": "[::1]:81"}, 200),
    ],
)
def test_another_site_can_neither_post_nor_read(server, headers, status):
    posted = server.post("/events", content=b'{"events": []}', headers=JSON | headers)
    assert posted.status_code == status
    assert server.get("/users/1", headers=headers).status_code == (403 if status == 403 else 200)
    assert not any(name.startswith("access-control") for name in posted.headers)


def test_every_route_but_health_and_the_empty_page_needs_the_key(model, serving):
    with serving(model, key=KEY) as server:
        paths = server.get("/openapi.json").json()["paths"]
        routes = [(method, path) for path in paths for method in paths[path]]
        assert {("post", "/events"), ("delete", "/users/{user}")} < set(routes)
        for given in ({}, {"authorization": f"Bearer {KEY[:-1]}"}, {"authorization": KEY}):
            statuses = {
                route: server.request(*route, headers=given).status_code for route in routes
            }
            public = [route for route in routes if statuses[route] != 401]
            assert public == [("get", "/experiment/page"), ("get", "/health")]
        server.headers.update({"authorization": f"Bearer {KEY}", "host": "shop.example"})
        server.headers["x-forwarded-for"] = "192.0.2.7"
        assert len(server.listed(user=1)) == 10


def test_head_answers_as_get_and_a_wrong_route_or_parameter_is_named(server):
    answer = server.head("/health")
    assert (answer.status_code, answer.content) == (200, b"")
    assert server.get("/nowhere").json() == {"error": "Not Found"}
    answer = server.get("/recommend")
    assert (answer.status_code, answer.headers["allow"]) == (405, "POST, OPTIONS")
    assert server.get("/items?n=101").json()["error"].startswith("n: ")
    assert server.delete("/users/" + "x" * 257).json()["error"].startswith("user: ")


def test_the_openapi_document_states_the_bounds(server):
    document = server.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    text = {"type": "string", "minLength": 1, "maxLength": 256}
    for operation in document["paths"]["/users/{user}"].values():
        assert [(each["in"], each["schema"]) for each in operation["parameters"]] == [
            ("path", text)
        ]
    event, query = schemas["UserEvent"]["properties"], schemas["RecommendRequest"]["properties"]
    assert text in event["user"]["anyOf"]
    assert {"type": "integer", "minimum": -(2**63), "maximum": 2**63 - 1} in event["item"]["anyOf"]
    assert {"type": "number", "minimum": 0, "maximum": 1e11} in event["time"]["anyOf"]
    assert {"type": "number", "minimum": 0, "maximum": 1} in query["adventure"]["anyOf"]
    assert set(re.findall(r"#/components/schemas/(\w+)", json.dumps(document))) == set(schemas)


def test_metrics_count_what_was_served(model, serving, library):
    with serving(model) as server:
        shown = {*server.listed(user=1), *server.listed(user=1), *server.listed(history=[], n=5)}
        server.record(1, "t1", "t2")
        server.post("/similar", json={})
        families = text_string_to_metric_families(server.get("/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    assert values["offbeat_fallback_share",] == 5 / 25
    assert values["offbeat_catalog_coverage",] == len(shown) / len(library.items)
    assert values["offbeat_request_seconds_count", "/recommend"] == 3
    assert values["offbeat_events_total",] == 2
    assert values["offbeat_refusals_total", "400"] == 1


def test_together_is_the_library_s_and_follows_live_events(server, library):
    def together(**body):
        return [
            entry["item"] for entry in server.ask("/together", items=["t5", "t9"], **body)["items"]
        ]

    rules = {"at_most": {"artist": 1}}
    assert together(rules=rules) == library.together(["t5", "t9"], rules=rules).items
    before = together(user=41)
    assert before == library.together(["t5", "t9"], user=41).items
    server.record(41, before[0])
    assert before[0] not in together(user=41)


def test_an_audience_lacks_the_deleted_and_those_who_have_bought_since(serving, model, library):
    wanted = library.audience("t7", 8)["user"].cast(pl.String).to_list()
    with serving(model) as server:
        server.delete(f"/users/{wanted[0]}")
        server.record(wanted[1], "t7")
        server.record(wanted[2], "t8")
        found = server.ask("/audience", item="t7", n=6)["users"]
    assert [entry["user"] for entry in found] == wanted[2:]
