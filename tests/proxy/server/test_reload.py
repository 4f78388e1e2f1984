"""Changed settings and key files take effect in a running proxy, and a bad one changes nothing."""

import asyncio
import signal
from itertools import count

import pytest
import trustme
import yaml

from tests.support import records
from tests.support.client import ask
from tests.support.engines import ScriptedEngine
from tests.support.proxy import eventually, running_proxy
from tests.support.scenes import ANSWER, PROFILE, hold

KEY = {"x-api-key": "first-key"}


class Deployment:
    """A settings file, and a key file that is updated as Kubernetes updates a Secret."""

    def __init__(self, folder, engine):
        self.engine = engine
        self.file = folder / "settings.yaml"
        self._folder = folder
        self._versions = count()
        (folder / "keys").symlink_to("..data/keys")
        self.settings = {
            "profile": PROFILE,
            "client_keys_file": str(folder / "keys"),
            "models": [{"name": "first", "backend": engine.url}],
        }
        self.write_keys("first-key\n")
        self.write_settings()

    def write_keys(self, text):
        version = self._folder / f"..{next(self._versions)}"
        version.mkdir()
        (version / "keys").write_text(text)
        (self._folder / "..next").symlink_to(version.name)
        (self._folder / "..next").rename(self._folder / "..data")

    def write_settings(self, **changes):
        settings = {name: value for name, value in (self.settings | changes).items() if value is not None}
        self.file.write_text(yaml.safe_dump(settings))

    async def hang_up(self, event):
        """Sends SIGHUP, and returns the next log line of that event."""
        seen = len(records.log_lines(self.proxy, event=event))
        self.proxy.process.send_signal(signal.SIGHUP)
        return (await eventually(lambda: records.log_lines(self.proxy, event=event)[seen:]))[0]

    async def status(self, key, model="first"):
        return (await ask(self.proxy, headers={"x-api-key": key}, model=model)).status


@pytest.fixture(scope="module")
async def started(tmp_path_factory):
    async with ScriptedEngine(PROFILE) as engine:
        deployment = Deployment(tmp_path_factory.mktemp("reload"), engine)
        async with running_proxy("--config", deployment.file) as deployment.proxy:
            yield deployment


@pytest.fixture
async def deployment(started):
    started.engine.reset()
    started.engine.script = ANSWER
    yield started
    started.write_keys("first-key\n")
    started.write_settings()
    await started.hang_up("settings reloaded")


async def test_a_changed_secret_takes_effect_without_a_signal(deployment):
    deployment.write_keys("# first-key\nsecond-key\n")

    async def is_rotated():
        return await deployment.status("second-key") == 200

    await eventually(is_rotated)
    assert await deployment.status("first-key") == 401


async def test_commenting_out_the_last_key_revokes_it_and_opens_nothing(deployment):
    deployment.write_keys("#first-key\n")
    await deployment.hang_up("settings reloaded")
    assert [await deployment.status(key) for key in ("first-key", "#first-key", "")] == [401] * 3


async def test_a_stream_outlives_its_key_and_its_model(deployment):
    proxy, engine = deployment.proxy, deployment.engine
    release = hold(engine, "Begun ")
    stream = asyncio.create_task(ask(proxy, stream=True, headers=KEY))
    await engine.started.wait()
    engine.fault = None
    deployment.write_settings(
        client_keys_file=None,
        clients=[{"name": "team", "keys": ["team-key"]}],
        models=[{"name": "second", "backend": engine.url, "defaults": {"max_tokens": 77}}],
    )
    await deployment.hang_up("settings reloaded")
    assert (await deployment.status("first-key"), await deployment.status("team-key")) == (401, 200)
    assert engine.requests[-1].body["max_tokens"] == 77
    metrics = await proxy.metrics()
    assert [sample.labels for sample in metrics.samples if sample.name == "seekgate_engine_up"] == [
        {"gen_ai_request_model": "second"}
    ]
    release.set()
    assert (await stream).text == "Begun end"


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"client_keys_file": None}, "would stop asking for keys"),
        ({"client_keys_file": None, "backend_key": "engine-key"}, "would stop asking for keys"),
        ({"client_keys_file": ""}, "client_keys_file is empty"),
        ({"client_keys": ["new-key"], "prot": 1}, "did you mean port?"),
    ],
)
async def test_bad_settings_are_logged_and_change_nothing(deployment, changes, reason):
    deployment.write_settings(**changes)
    assert reason in (await deployment.hang_up("settings not reloaded"))["reason"]
    assert [await deployment.status(key) for key in ("first-key", "new-key", "")] == [200, 401, 401]


@pytest.mark.parametrize("fault", [{"tokenizer": "/nowhere"}, {"prot": 1}, {"client_keys_file": None}])
async def test_a_key_is_revoked_even_while_the_settings_are_refused(deployment, fault):
    deployment.write_settings(**fault)
    await deployment.hang_up("settings not reloaded")
    deployment.write_keys("second-key\n")
    await deployment.hang_up("clients reloaded")
    assert [await deployment.status(key) for key in ("first-key", "second-key", "")] == [401, 200, 401]


async def test_a_refused_model_does_not_hold_back_the_clients_beside_it(deployment):
    team = {"name": "team", "keys": ["first-key"], "models": ["first"]}
    deployment.write_settings(client_keys_file=None, clients=[team])
    await deployment.hang_up("settings reloaded")
    deployment.write_settings(
        client_keys_file=None,
        clients=[team | {"keys": ["key"], "models": ["renamed"]}],
        models=[{"name": "renamed", "backend": deployment.engine.url, "tokenizer": "/nowhere"}],
    )
    await deployment.hang_up("clients reloaded")
    assert "/nowhere" in records.log_lines(deployment.proxy, event="settings not reloaded")[-1]["reason"]
    assert [await deployment.status(key) for key in ("first-key", "key")] == [401, 200]


@pytest.mark.slow
async def test_a_changed_authority_is_trusted_without_a_signal(tmp_path):
    ca_file = tmp_path / "ca.pem"
    trustme.CA().cert_pem.write_to_path(ca_file)
    async with ScriptedEngine(PROFILE, tls=True) as engine:
        settings = {"backend": engine.url, "backend_ca": str(ca_file), "profile": PROFILE}
        async with running_proxy(config=settings, wait_for="/healthz") as proxy:
            await eventually(lambda: records.log_lines(proxy, event="engine not ready"))
            ca_file.write_bytes(engine.ca_file.read_bytes())
            await eventually(lambda: proxy.answers("/readyz"))


async def test_a_setting_that_needs_a_restart_is_named_and_a_kept_model_is_not_loaded_again(deployment):
    loads = len(records.log_lines(deployment.proxy, event="model ready"))
    deployment.write_settings(store="redis://:password@127.0.0.1:1")
    assert (await deployment.hang_up("settings need a restart"))["settings"] == ["store"]
    assert len(records.log_lines(deployment.proxy, event="model ready")) == loads
    assert "password" not in deployment.proxy.log()
