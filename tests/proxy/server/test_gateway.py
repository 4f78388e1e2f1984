"""Several models behind one port, with keys, HTTPS to an engine, and metrics apart."""

import contextlib
from types import SimpleNamespace

import pytest
from aiohttp import ClientSession

from tests.support import records
from tests.support.checkpoints import checkpoint
from tests.support.client import PATHS, ask
from tests.support.engines import ScriptedEngine
from tests.support.proxy import Metrics, eventually, free_port, run_seekgate, running_proxy
from tests.support.scenes import PROFILE

KEY = {"Authorization": "Bearer listed-key"}
UNUSABLE = {
    "dead": "cannot connect",
    "untrusted": "certificate",
    "wrong-key": "backend_key",
    "bad-files": "cannot read",
}


@pytest.fixture(scope="module")
async def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    (folder / "client-keys").write_bytes(b"\xef\xbb\xbffile-key-1\r\n\r\nfile-key-2 \r\n")
    (folder / "engine-key").write_text("engine-key\n")
    (folder / "tokenizer.json").symlink_to(checkpoint(PROFILE) / "tokenizer.json")
    (folder / "tokenizer_config.json").write_text('{"chat_template": "x", "added_tokens_decoder": 1}')
    async with contextlib.AsyncExitStack() as stack:
        plain = await stack.enter_async_context(ScriptedEngine(PROFILE, model="plain-weights"))
        locked = await stack.enter_async_context(ScriptedEngine("v3.1", "sglang", key="engine-key", tls=True))
        plain.script, locked.script = "From plain.", "From locked."
        trusting = {"backend": f"{locked.url}/v1", "backend_ca": str(locked.ca_file), "profile": "v3.1"}
        trusting["tokenizer"] = str(checkpoint("v3.1"))
        settings = {
            "client_keys": ["listed-key"],
            "client_keys_file": str(folder / "client-keys"),
            "metrics_port": free_port(),
            "profile": PROFILE,
            "tokenizer": str(checkpoint(PROFILE)),
            "defaults": {"top_p": 0.9, "temperature": 0.7},
            "models": [
                {"name": "plain", "aliases": ["gpt-4"], "backend": plain.url, "defaults": {"temperature": 0.2}},
                {"name": "locked", "backend_key_file": str(folder / "engine-key"), **trusting},
                {"name": "dead", "backend": f"127.0.0.1:{free_port()}"},
                {"name": "untrusted", "backend": locked.url, "backend_key": "engine-key"},
                {"name": "wrong-key", "backend_key": "stale-key", **trusting},
                {"name": "bad-files", "backend": plain.url, "profile": "template", "tokenizer": str(folder)},
            ],
        }
        proxy = await stack.enter_async_context(running_proxy(config=settings))
        await eventually(lambda: len({line.get("model") for line in records.log_lines(proxy)} - {None}) == 6)
        yield SimpleNamespace(proxy=proxy, plain=plain, locked=locked, settings=settings)


async def test_each_name_goes_to_its_own_engine_with_its_own_defaults(gateway, api, stream):
    for name, engine, temperature in [
        ("plain", gateway.plain, 0.2),
        ("gpt-4", gateway.plain, 0.2),
        ("locked", gateway.locked, 0.7),
    ]:
        assert (await ask(gateway.proxy, api, stream=stream, headers=KEY, model=name)).text == engine.script
        sent = engine.requests[-1].body
        assert (sent["model"], sent["temperature"], sent["top_p"]) == (engine.model, temperature, 0.9)


async def test_each_model_has_its_own_profile(gateway):
    for name in ("plain", "locked"):
        await ask(gateway.proxy, headers=KEY, model=name, tools=[{"function": {"name": "f"}}])
    assert "DSML" in gateway.plain.requests[-1].prompt
    assert "<｜tool▁calls▁begin｜>" in gateway.locked.requests[-1].prompt


async def test_an_unknown_model_is_a_404_that_lists_the_known(gateway, api):
    reply = await ask(gateway.proxy, api, headers=KEY, model="other")
    assert reply.status == 404
    assert "plain, gpt-4, locked" in reply.message


async def test_every_name_is_listed(gateway):
    async with gateway.proxy.http.get("/v1/models", headers=KEY) as response:
        assert [card["id"] for card in (await response.json())["data"]] == ["plain", "gpt-4", "locked", *UNUSABLE]


@pytest.mark.parametrize("name", UNUSABLE)
async def test_an_unusable_model_fails_alone_and_the_log_says_why(gateway, name):
    proxy = gateway.proxy
    assert (await ask(proxy, headers=KEY, model=name)).status == 503
    (line,) = records.log_lines(proxy, event="engine not ready", model=name)
    assert UNUSABLE[name] in line["reason"]
    assert (await ask(proxy, headers=KEY, model="plain")).status == 200
    assert await proxy.answers("/readyz")


@pytest.mark.parametrize(
    "headers",
    [
        {"Authorization": "bearer listed-key"},
        {"x-api-key": "file-key-1"},
        {"Authorization": "Bearer file-key-2", "x-api-key": "left-over"},
    ],
)
async def test_a_client_key_is_exchanged_for_the_engines(gateway, api, headers):
    for name in ("plain", "locked"):
        assert (await ask(gateway.proxy, api, headers=headers, model=name)).status == 200
    assert not {"Authorization", "x-api-key"} & gateway.plain.requests[-1].headers.keys()
    assert gateway.locked.requests[-1].headers.getall("Authorization") == ["Bearer engine-key"]


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Authorization": "Bearer "},
        {"Authorization": "Bearer listed-ke"},
        {"Authorization": "Basic listed-key"},
        {"Authorization": "Bearer engine-key"},
        {"x-api-key": "listed-kéy"},
    ],
)
async def test_any_other_key_is_refused_on_every_route(gateway, headers):
    proxy = gateway.proxy
    for api in PATHS:
        reply = await ask(proxy, api, headers=headers, model="plain")
        assert reply.status == 401
        assert {"authentication_error", "invalid_api_key"} & set(reply.error.values())
    for path in ("completions", "chat/completions/render", "messages/count_tokens", "responses/input_tokens"):
        assert (await proxy.post(f"/v1/{path}", {"model": "plain"}, headers))[0] == 401
    assert not await proxy.answers("/v1/models")
    assert not any(key in proxy.log() for key in ("listed-k", "file-key", "engine-key", "stale-key"))


async def test_metrics_are_only_on_their_own_port(gateway):
    assert not await gateway.proxy.answers("/metrics")
    async with ClientSession(f"http://127.0.0.1:{gateway.settings['metrics_port']}") as http:
        metrics = Metrics(await (await http.get("/metrics")).text())
        assert (await http.get("/readyz")).status == 200
        assert (await http.post("/v1/messages")).status == 404
    up = {name: metrics("seekgate_engine_up", gen_ai_request_model=name) for name in ("plain", "locked", "dead")}
    assert up == {"plain": 1, "locked": 1, "dead": 0}


@pytest.mark.slow
async def test_without_client_keys_each_engine_needs_its_own_key_and_a_default_model_takes_other_names():
    async with ScriptedEngine(PROFILE, key="key-a") as first, ScriptedEngine(PROFILE, key="key-b") as second:
        models = [
            {"name": name, "backend": e.url, "backend_key": e.key} for name, e in {"a": first, "b": second}.items()
        ]
        async with running_proxy(config={"models": models, "profile": PROFILE, "default_model": "b"}) as proxy:
            await eventually(lambda: len(records.log_lines(proxy, event="model ready")) == 2)
            for model, key, status in [("a", "", 401), ("a", "key-b", 401), ("a", "key-a", 200), ("z", "key-b", 200)]:
                assert (await ask(proxy, headers={"x-api-key": key}, model=model)).status == status
            assert (await proxy.post("/v1/completions", {"model": "b"}, {"x-api-key": "key-a"}))[0] == 401
    assert (len(first.requests), len(second.requests)) == (1, 1)


@pytest.mark.slow
@pytest.mark.parametrize("readiness", ["engine", "process"])
async def test_the_proxy_may_start_before_its_engine(readiness):
    engine = ScriptedEngine(PROFILE)
    engine.port, engine.script = free_port(), "Up."
    settings = {"backend": engine.url, "profile": PROFILE, "readiness": readiness}
    async with running_proxy(config=settings, wait_for="/healthz") as proxy:
        await eventually(lambda: records.log_lines(proxy, event="engine not ready"))
        assert await proxy.answers("/readyz") == (readiness == "process")
        assert (await ask(proxy)).status == 503
        async with engine:
            await eventually(lambda: records.log_lines(proxy, event="model ready"))
            assert (await ask(proxy)).text == "Up."


async def test_a_port_in_use_is_a_message(with_defaults):
    _, engine = with_defaults
    code, output = await run_seekgate("serve", "--backend", engine.url, "--port", engine.port)
    assert (code, output.count("\n")) == (2, 1)
    assert f"cannot listen on 127.0.0.1 port {engine.port}" in output
