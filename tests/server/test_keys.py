"""The key that `offbeat serve` makes, and what it prints."""

import json
import re
import shutil
import subprocess

import httpx
import pytest
from live_servers import KEY, OFFBEAT, offbeat_server, wait_for

from offbeat.errors import SettingsError
from offbeat.server.keys import kept_key
from offbeat.server.running import serve


def printed(log):
    wait_for(lambda: "curl" in log.read_text())
    return log.read_text()


def test_a_server_makes_a_key_keeps_it_and_prints_how_to_use_it(model, require, tmp_path):
    require(shutil.which("curl"), "curl")
    (log := tmp_path / "log").touch(0o644)
    file, keys = tmp_path / "music.events.key", []
    for workers in (1, 2):
        with (
            log.open("w") as stderr,
            offbeat_server(model, "--workers", workers, key=None, stderr=stderr) as server,
        ):
            assert server.get("/users").status_code == server.delete("/users/1").status_code == 401
            keys.append(file.read_text().strip())
            assert f" at {server.base_url}/#key={keys[0]}\n" in printed(log)
            curl = re.search("^curl .*", printed(log), re.MULTILINE)[0]
            answer = subprocess.check_output(f"{curl} --silent --noproxy '*'", shell=True)
            assert len(json.loads(answer)["items"]) == 10
    assert keys[0] == keys[1]
    assert file.stat().st_mode & 0o777 == log.stat().st_mode & 0o777 == 0o600


def test_a_redis_store_s_key_lies_beside_the_model(model, redis_address):
    with offbeat_server(model, "--store", redis_address, key=None) as server:
        key = model.with_suffix(".events.key").read_text().strip()
        assert server.get("/users").status_code == 401
        assert server.get("/users", headers={"authorization": f"Bearer {key}"}).status_code == 200


def test_a_given_key_is_neither_printed_nor_kept(model, tmp_path):
    with (log := tmp_path / "log").open("w") as stderr, offbeat_server(model, stderr=stderr):
        assert KEY not in printed(log)
        assert "Bearer $OFFBEAT_API_KEY" in printed(log)
    assert not list(tmp_path.glob("*.key"))


def test_the_printed_address_answers_at_once_and_no_key_asks_for_none(model):
    command = [OFFBEAT, "serve", model, "--port", "0", "--no-key"]
    with (
        httpx.Client(trust_env=False, timeout=90) as client,
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process,
    ):
        try:
            address = next(line for line in process.stderr if "Serving" in line).split()[-1]
            assert client.get(f"{address}/users").status_code == 200
            assert client.get(f"{address}/users", headers={"via": "1.1 a"}).status_code == 403
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("host", "key", "no_key", "message"),
    [
        ("0.0.0.0", "", True, "open to other machines"),
        ("::", "", True, "open to other machines"),
        ("", "", True, "open to other machines"),
        ("127.0.0.1", KEY, True, "contradicts"),
        ("127.0.0.1", "short", False, "at least 16"),
    ],
)
def test_unsafe_settings_are_refused(tmp_path, monkeypatch, host, key, no_key, message):
    monkeypatch.setenv("OFFBEAT_API_KEY", key)
    with pytest.raises(SettingsError, match=message):
        serve(tmp_path / "model", str(tmp_path / "events"), host, 0, no_key=no_key)


def test_a_key_file_that_is_open_to_others_or_empty_is_refused(tmp_path):
    file = tmp_path / "key"
    assert kept_key(file) != kept_key(tmp_path / "other")
    file.chmod(0o640)
    with pytest.raises(SettingsError, match="other accounts"):
        kept_key(file)
    file.chmod(0o600)
    file.write_text("\n")
    with pytest.raises(SettingsError, match="at least 16"):
        kept_key(file)
