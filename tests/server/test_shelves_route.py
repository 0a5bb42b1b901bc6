import polars as pl
import pytest


def items_of(answer):
    return [[entry["item"] for entry in shelf["items"]] for shelf in answer["shelves"]]


def test_it_gives_the_library_s_shelves(server, library):
    query = {"shelves": 2, "n": 4, "where": "stock > 0", "rules": {"at_most": {"artist": 1}}}
    answer, expected = server.ask("/shelves", user=5, **query), library.shelves(5, **query)
    assert items_of(answer) == [shelf.items for shelf in expected]
    about = [(each.title, each.current, each.share, each.when) for each in expected]
    assert [tuple(shelf.values())[:4] for shelf in answer["shelves"]] == about
    assert all(entry["title"] for entry in answer["shelves"][0]["items"])


def test_the_first_shelf_follows_live_events_until_the_user_is_deleted(server, music):
    for genre in "metal", "ambient":
        items = music.tracks.filter(pl.col("genres").list.contains(genre))["item"]
        server.record("6", *items[:8])
        answer = server.ask("/shelves", user="6", n=5)
        assert genre in answer["shelves"][0]["title"]
        assert set(items_of(answer)[0]) <= set(items[8:])
    server.delete("/users/6").raise_for_status()
    answer = server.ask("/shelves", user="6")
    assert (answer["unknown_user"], answer["shelves"][0]["title"]) == (True, "Popular")


@pytest.mark.parametrize("path", ["/recommend", "/shelves", "/together", "/history", "/contexts"])
def test_a_session_stands_for_its_guest_in_every_route(server, path):
    events = [{"session": path, "item": item} for item in ("t3", "t4", "t5")]
    server.ask("/events", events=events)
    more = {"items": ["t6"], "n": 1000} if path == "/together" else {}
    answer = server.ask(path, session=path, **more)
    assert answer == server.ask(path, user=f"guest:{path}", **more)
    assert answer != server.ask(path, session="another", **more)


@pytest.mark.parametrize(
    "body", [{}, {"shelves": 0}, {"shelves": 3, "n": 1000}, {"time_zone": "Mars"}]
)
def test_a_bad_request_is_refused(server, body):
    assert server.post("/shelves", json=body and body | {"user": 5}).is_client_error
