import socket
import threading
from contextlib import contextmanager

import httpx
import pytest
import uvicorn
from live_servers import wait_for

import offbeat
from offbeat.experiments.definition import read_experiment
from offbeat.experiments.log import open_log
from offbeat.live.attaching import attach
from offbeat.server import reloading
from offbeat.server.app import create_app
from offbeat.server.running import STACK
from offbeat.server.service import Service
from offbeat.synthetic.music import generate


@pytest.fixture(scope="session")
def music():
    return generate(users=600, items=500, events=30_000, seed=3)


@pytest.fixture(scope="session")
def library(music):
    """With its detector in the file, so that no server has to learn one."""
    recommender = offbeat.Recommender().fit(music.plays, music.tracks)
    return recommender._with(dance=recommender.detector())


@pytest.fixture
def model(library, tmp_path):
    library.save(path := tmp_path / "music.offbeat")
    return path


class Client(httpx.Client):
    def ask(self, path, **body):
        return self.post(path, json=body).raise_for_status().json()

    def listed(self, **query):
        return [entry["item"] for entry in self.ask("/recommend", **query)["items"]]

    def record(self, user, *items, **more):
        return self.ask("/events", events=[{"user": user, "item": item, **more} for item in items])

    def history(self, user):
        return [event["item"] for event in self.ask("/contexts", user=user)["events"]]

    @contextmanager
    def reloading(self):
        """Waits for the model that the block writes."""
        before = self.get("/health").json()
        yield
        wait_for(lambda: self.get("/health").json() != before, 20)


@pytest.fixture(scope="session")
def serving():
    """`with serving(model) as client`: uvicorn on a thread, which starts sooner than a process."""

    @contextmanager
    def serve(
        model, store=None, key=None, items=None, lossy=False, new=False, experiment=None, port=0
    ):
        address = str(store or model.with_suffix(".events"))
        opened, experiment = (
            attach(model, address, lossy=lossy, new=new),
            experiment and read_experiment(experiment),
        )
        service = Service(
            model, *opened, items, impressions=open_log(address), experiment=experiment
        )
        server = uvicorn.Server(uvicorn.Config(create_app(service, key), log_config=None, **STACK))
        listener = socket.create_server(("127.0.0.1", port))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(reloading, "_SECONDS_BETWEEN_LOOKS", 0.02)
            thread.start()
            try:
                with Client(base_url=url, timeout=90, trust_env=False, verify=False) as client:
                    yield client
            finally:
                server.should_exit = True
                thread.join()

    return serve


@pytest.fixture(scope="module")
def server(library, serving, tmp_path_factory):
    """One server for a whole file. Each test has users of its own."""
    library.save(path := tmp_path_factory.mktemp("served") / "music.offbeat")
    with serving(path) as client:
        yield client
