"""Every surface takes its options from `Query`."""

import inspect
import re
import subprocess
import sys

import pytest
from live_servers import run

import offbeat
from offbeat.query.query import FILTER_OPTIONS, OPTIONS


@pytest.mark.parametrize(
    ("name", "options", "own"),
    [("recommend", OPTIONS, {"user", "history"}), ("similar", FILTER_OPTIONS, {"item"})],
)
def test_python_the_command_line_and_http_offer_the_same(server, capsys, name, options, own):
    in_python = inspect.signature(getattr(offbeat.Recommender, name)).parameters.keys() - {"self"}
    assert run(name, "--help") == 0
    flags = set(re.findall(r"(?m)^  --?([\w-]+)", capsys.readouterr().out))
    schemas = server.get("/openapi.json").json()["components"]["schemas"]
    over_http = schemas[f"{name.title()}Request"]["properties"]
    of_experiments = {"session", "experiment"}
    assert in_python - own == over_http.keys() - own - of_experiments == set(options)
    assert flags - own - {
        "cover",
        "attribute",
        "at-most",
        "spacing",
        "set",
        "items",
        "o",
        "help",
    } == set(options)
    assert all(over_http[option]["description"] for option in options)


def test_a_new_option_reaches_the_library_over_http():
    script = """
from offbeat.query.query import OPTIONS, Option
OPTIONS["mood"] = Option(str | None, None, "How the user feels.")
import msgspec
from offbeat.server.messages import RecommendRequest, query_options
print(query_options(msgspec.json.decode('{"user": 1, "mood": "blue"}', type=RecommendRequest)))
"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True) == "{'mood': 'blue'}\n"
    )


@pytest.mark.parametrize(
    ("sent", "reranker"),
    [
        ("mmr", offbeat.MMR()),
        ({"name": "dpp", "diversity": 0.9, "on": "usage"}, offbeat.DPP(diversity=0.9, on="usage")),
        (
            {"name": "reverse-popularity", "candidates": 12},
            offbeat.ReversePopularity(candidates=12),
        ),
    ],
)
def test_a_reranker_is_a_name_or_an_object(server, library, sent, reranker):
    expected = library.recommend(1, rerank=reranker).items
    assert server.listed(user=1, rerank=sent) == expected != library.recommend(1).items


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"rerank": "best"}, "rerank: "),
        ({"rerank": {"diversity": 1}}, "`name`"),
        ({"rerank": {"name": "mmr", "strength": 1}}, "`strength`"),
        ({"rerank": {"name": "mmr", "diversity": 2}}, "rerank.diversity: "),
        ({"rerank": {"name": "dpp", "candidates": 1001}}, "rerank.candidates: "),
        ({"rerank": "dpp", "n": 101}, "n: with `rerank`"),
    ],
)
def test_a_wrong_or_costly_reranker_is_refused(server, body, named):
    answer = server.post("/recommend", json={"user": 1} | body)
    assert answer.status_code == 400
    assert named in answer.json()["error"]


def test_rules_are_an_object(server, library):
    rules = {"at_most": {"artist": 1}, "promote": {"price < 1": 2}}
    found, expected = (
        server.ask("/recommend", user=1, rules=rules),
        library.recommend(1, rules=rules),
    )
    assert [entry["item"] for entry in found["items"]] == expected.items
    assert [entry["source"] for entry in found["items"]].count("promoted") == 2
    for wrong, named in ({"at_most": {"label": 1}}, "'label'"), ({"cap": 1}, "cap"):
        answer = server.post("/recommend", json={"user": 1, "rules": wrong})
        assert (answer.status_code, named in answer.json()["error"]) == (400, True)
