"""The real proxy, started from what the charts render: as its user, on a read-only root, with no internet."""

import asyncio

import aiohttp
import pytest

from tests.charts.kubelet import Kubelet, passes, port_number, publish, seekgate_container, terminate
from tests.charts.tools import EVERYTHING, GATEWAY, only, pod_template, read_yaml, render
from tests.support.checkpoints import checkpoint
from tests.support.containers import REPOSITORY
from tests.support.engines import ScriptedEngine
from tests.support.hub import hub
from tests.support.proxy import Metrics, eventually

pytestmark = pytest.mark.kubernetes

VALKEY = REPOSITORY / ".tools/valkey"
HUB_ID = "deepseek-ai/DeepSeek-V4-Flash-0731"
CHAT = "/v1/chat/completions"
QUESTION = {"model": "any", "messages": [{"role": "user", "content": "Hi"}], "thinking": {"type": "disabled"}}
TOKENIZER_VOLUME = {"volume": {"persistentVolumeClaim": {"claimName": "models"}}}


@pytest.fixture
def claims(tmp_path):
    (tmp_path / "claim").mkdir()
    return {"models": tmp_path / "claim"}


async def answer(proxy, key="none", **fields):
    status, body = await proxy.post(CHAT, QUESTION | fields, {"Authorization": f"Bearer {key}"})
    return body["choices"][0]["message"]["content"] if status == 200 else status


async def helm_test(kubelet, manifests, proxy):
    """The exit code and output of the test pod. No DNS runs here, so it gets the proxy's own address."""
    pod = only(manifests, "Pod")["spec"]
    (container,) = pod["containers"]
    env, service = kubelet.environment(container), next(m for m in manifests if m["kind"] == "Service")
    assert env["GATEWAY_URL"] == f"http://{service['metadata']['name']}:{service['spec']['ports'][0]['port']}"
    process = await asyncio.create_subprocess_exec(
        *kubelet.command(pod, container),
        env=env | {"GATEWAY_URL": proxy.url},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output, _ = await process.communicate()
    return process.returncode, output.decode()


def hold_requests(engine):
    """Makes the engine wait for the returned event before it answers."""
    release = asyncio.Event()

    async def wait(_):
        await release.wait()

    engine.fault = wait
    return release


async def test_one_value_gives_a_gateway_that_serves(tmp_path):
    async with ScriptedEngine("v4-0731", root=HUB_ID) as engine, hub(HUB_ID, checkpoint("v4-0731")) as hub_url:
        engine.script = "Hello."
        manifests = render(GATEWAY, values={"backend": {"url": engine.url}})
        pod, kubelet = pod_template(manifests)["spec"], Kubelet(tmp_path, manifests)
        seekgate_container(pod)["env"].append({"name": "HF_ENDPOINT", "value": hub_url})
        async with kubelet.start(pod) as proxy:
            await eventually(lambda: passes(proxy, pod, "readinessProbe"))
            assert await answer(proxy) == "Hello."
            assert await passes(proxy, pod, "livenessProbe")
            assert (await helm_test(kubelet, manifests, proxy))[0] == 0

            metrics_port = port_number(seekgate_container(pod), "seekgate-prom")
            async with aiohttp.request("GET", f"http://127.0.0.1:{metrics_port}/metrics") as response:
                assert Metrics(await response.text())("gen_ai_server_request_duration_seconds_count") == 2
            assert not await proxy.answers("/metrics")


@pytest.mark.parametrize(
    ("client_secret", "v4_key", "v32_key", "wrong_key"),
    [("clients", "alpha", "beta", "v4-key"), ("", "v4-key", "v32-key", "v32-key")],
)
async def test_everything_on_serves_two_models(tmp_path, claims, client_secret, v4_key, v32_key, wrong_key):
    publish(checkpoint("v4-0731"), claims["models"] / "v4")
    publish(checkpoint("v3.2"), claims["models"] / "v3.2")
    v4 = ScriptedEngine("v4-0731", key="v4-key", tls=True)
    v32 = ScriptedEngine("v3.2", "tensorrt-llm", key="v32-key")
    objects = {
        "clients": {"keys": "alpha\nbeta\n"},
        "v4-engine": {"api-key": "v4-key\n"},
        "v32-engine": {"token": "v32-key"},
        "engine-ca": {"ca.crt": v4.ca_file.read_text()},
        "hub": {"token": "unused"},
        "search-team": {"keys": "# revoked\ngamma\n"},
    }
    async with v4, v32:
        v4.script, v32.script = "From V4.", "From V3.2."
        values = read_yaml(EVERYTHING) | {"clientKeys": {"existingSecret": client_secret}, "valkey": {"enabled": False}}
        if not client_secret:
            values["clients"] = []
        for model, engine in zip(values["models"], (v4, v32), strict=True):
            model["backend"]["url"] = engine.url
        manifests = render(GATEWAY, values=values)
        pod, kubelet = pod_template(manifests)["spec"], Kubelet(tmp_path, manifests, objects, claims)
        async with kubelet.start(pod) as proxy:
            await eventually(lambda: passes(proxy, pod, "readinessProbe"))
            assert await answer(proxy, v4_key, model="claude-sonnet-4-5") == "From V4."
            assert await answer(proxy, v32_key, model="3.2") == "From V3.2."
            assert await answer(proxy, wrong_key) == 401
            if client_secret:
                assert await answer(proxy, "gamma", model="3.2") == "From V3.2."
                assert await answer(proxy, "gamma", model="deepseek-v4") == 403
            code, output = await helm_test(kubelet, manifests, proxy)
            assert code == 0, output
            assert "deepseek-v4 answered" in output
            assert "3.2 answered" in output


async def test_the_gateway_keeps_its_responses_in_the_charts_valkey(tmp_path, claims):
    publish(checkpoint("v4-0731"), claims["models"])
    async with ScriptedEngine("v4-0731") as engine:
        engine.script = "Hm.</think>Hello."
        values = {"backend": {"url": engine.url}, "tokenizer": TOKENIZER_VOLUME, "settings": {"profile": "v4-0731"}}
        manifests = render(GATEWAY, values=values | {"valkey": {"enabled": True}})
        kubelet, pod = Kubelet(tmp_path, manifests, claims=claims), pod_template(manifests)["spec"]
        # No DNS runs here.
        for variable in seekgate_container(pod)["env"]:
            if variable["name"] == "SEEKGATE_STORE":
                variable["value"] = variable["value"].replace("test-seekgate-valkey", "127.0.0.1")
        valkey_pod = only(manifests, "Deployment", of_valkey=True)["spec"]["template"]["spec"]
        async with kubelet.run(valkey_pod, programs=VALKEY), kubelet.start(pod) as proxy:
            await eventually(lambda: passes(proxy, pod, "readinessProbe"))
            _, first = await proxy.post("/v1/responses", {"input": "My name is Ada."})
            status, _ = await proxy.post("/v1/responses", {"input": "Who am I?", "previous_response_id": first["id"]})
            assert (status, "My name is Ada." in engine.requests[-1].prompt) == (200, True)
            reader, writer = await asyncio.open_connection("127.0.0.1", 6379)
            writer.write(b"DBSIZE\r\n")
            assert (await reader.readline()).startswith(b"-NOAUTH")
            writer.close()


@pytest.fixture
async def keyed_gateway(tmp_path, claims):
    """A gateway with a tokenizer volume, before an engine with a key: (kubelet, manifests, engine)."""
    publish(checkpoint("v4-0731"), claims["models"])
    async with ScriptedEngine("v4-0731", key="engine-key") as engine:
        engine.script = "Hello."
        backend = {"url": engine.url, "apiKey": {"existingSecret": "engine"}}
        values = {"backend": backend, "tokenizer": TOKENIZER_VOLUME, "settings": {"profile": "v4-0731"}}
        manifests = render(GATEWAY, values=values)
        yield Kubelet(tmp_path, manifests, {"engine": {"api-key": "engine-key"}}, claims), manifests, engine


async def test_a_gateway_is_ready_without_its_engine_and_helm_test_is_not(keyed_gateway):
    kubelet, manifests, engine = keyed_gateway
    pod = pod_template(manifests)["spec"]

    async def served():
        return await answer(proxy, "engine-key") == "Hello."

    await engine.stop()
    async with kubelet.start(pod) as proxy:
        await eventually(lambda: passes(proxy, pod, "readinessProbe"))
        assert await answer(proxy, "engine-key") == 503
        assert (await helm_test(kubelet, manifests, proxy))[0] == 1

        await engine.start()
        await eventually(served)
        assert (await helm_test(kubelet, manifests, proxy))[0] == 0
        assert await answer(proxy) == 401


async def test_a_stopping_gateway_finishes_its_requests(keyed_gateway):
    kubelet, manifests, engine = keyed_gateway
    pod, release = pod_template(manifests)["spec"], hold_requests(engine)

    async def unready():
        return not await passes(proxy, pod, "readinessProbe")

    async with kubelet.start(pod) as proxy:
        await eventually(lambda: passes(proxy, pod, "readinessProbe"))
        running = asyncio.create_task(answer(proxy, "engine-key"))
        await eventually(engine.started.is_set)
        terminate(proxy)
        await eventually(unready)
        assert await passes(proxy, pod, "livenessProbe")
        release.set()
        assert await running == "Hello."
        assert await proxy.process.wait() == 0


@pytest.mark.parametrize("kind", ["vllm", "tensorrt-llm"])
async def test_a_sidecar_starts_before_its_engine_and_holds_back_its_stop(tmp_path, claims, sidecar_chart, kind):
    name = "v4 $(HOME) $$"
    values = {"seekgate": {"settings": {"name": name, "defaults": {"max_tokens": 1000}}, "sleepSeconds": 0}}
    manifests = render(sidecar_chart, sidecar_chart / f"{kind}.yaml", values=values)
    pod, engine = pod_template(manifests)["spec"], ScriptedEngine("v4-0731", kind)
    engine.port, engine.script = 8000, "Hello."
    async with Kubelet(tmp_path, manifests, claims=claims).start(pod) as proxy:
        assert await passes(proxy, pod, "livenessProbe")
        assert not await passes(proxy, pod, "readinessProbe")
        # A later init container may be what downloads the checkpoint.
        publish(checkpoint("v4-0731"), claims["models"] / "DeepSeek-V4-Flash-0731")
        async with engine:
            await eventually(lambda: passes(proxy, pod, "readinessProbe"))
            async with proxy.http.get("/v1/models") as response:
                assert [model["id"] for model in (await response.json())["data"]] == [name]

            release = hold_requests(engine)
            running = asyncio.create_task(answer(proxy))
            await eventually(engine.started.is_set)
            assert engine.requests[0].body["max_tokens"] == 1000

            shell, *script = pod["containers"][0]["lifecycle"]["preStop"]["exec"]["command"]
            hook = await asyncio.create_subprocess_exec(shell, "-x", *script, stderr=asyncio.subprocess.PIPE)
            # Its trace shows it waiting. Had it ended instead, this would raise.
            await asyncio.wait_for(hook.stderr.readuntil(b"+ sleep 1\n"), 60)
            release.set()
            assert await running == "Hello."
            await asyncio.wait_for(hook.communicate(), 60)
            assert hook.returncode == 0
