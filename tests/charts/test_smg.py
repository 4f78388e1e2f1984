"""Real SMG, with the example's flags, in front of three sidecars."""

import asyncio
import contextlib
import json
import random

import aiohttp
import pytest
import yaml

from tests.charts.tools import EXAMPLES, TOOLS, only, pod_template, render
from tests.support.containers import REPOSITORY
from tests.support.proxy import eventually, free_port, proxied_engine

pytestmark = pytest.mark.kubernetes

MANIFESTS = list(yaml.safe_load_all((EXAMPLES / "smg/router.yaml").read_text()))
(ARGUMENTS,) = [
    container["args"] for container in only(MANIFESTS, "Deployment")["spec"]["template"]["spec"]["containers"]
]
CLIENT_REQUESTS = REPOSITORY / "tests/fixtures/client-requests"
CONVERSATIONS = 12
# As in docs/scale-out.md.
BY_SESSION = [
    "--policy=consistent_hashing",
    "--max-buffered-request-bytes=0",
    "--routing-key-headers=x-claude-code-session-id",
]


class Conversation:
    def __init__(self, number):
        rng = random.Random(number)
        self.name = f"conversation-{number}."
        self.path = ["/v1/chat/completions", "/v1/messages", "/v1/responses"][number % 3]
        self.history = [
            {"role": "user", "content": " ".join([rng.randbytes(4).hex() for _ in range(200)] + [self.name])}
        ]

    async def take_turn(self, router):
        body = {"model": "deepseek", "stream": True}
        body |= (
            {"input": self.history} if self.path == "/v1/responses" else {"messages": self.history, "max_tokens": 99}
        )
        async with router.post(self.path, json=body) as response:
            reply = await response.text()
            assert (response.status, "Yes" in reply) == (200, True), reply
        self.history += [{"role": "assistant", "content": "Yes"}, {"role": "user", "content": "Go on."}]

    def replicas(self, engines):
        return {at for at, engine in enumerate(engines) if any(self.name in sent.prompt for sent in engine.requests)}


@contextlib.asynccontextmanager
async def smg(sidecars, home, *more_flags):
    """No kubelet runs here, so the workers are listed in place of being discovered."""
    port = free_port()
    flags = ARGUMENTS[: ARGUMENTS.index("--service-discovery")]
    flags += ["--host=127.0.0.1", f"--port={port}", f"--prometheus-port={free_port()}", "--log-level=warn", *more_flags]
    command = [TOOLS / "smg/bin/smg", "launch", *flags, "--worker-urls", *(sidecar.url for sidecar in sidecars)]
    process = await asyncio.create_subprocess_exec(*command, env={"HOME": str(home)})
    try:
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as router:
            await eventually(lambda: has_workers(router, len(sidecars)))
            yield router
    finally:
        process.kill()
        await process.wait()


async def has_workers(router, count):
    with contextlib.suppress(aiohttp.ClientConnectionError):
        async with router.get("/readiness") as response:
            return response.ok and json.loads(await response.text())["healthy_workers"] == count
    return False


async def test_conversations_keep_their_replica_until_it_dies(tmp_path):
    async with contextlib.AsyncExitStack() as stack:
        sidecars, engines = [], []
        for _ in range(3):
            sidecar, engine = await stack.enter_async_context(proxied_engine("v4-0731", config={"store": "none"}))
            engine.script = lambda prompt, _: "Hm.</think>Yes" if prompt.endswith("<think>") else "Yes"
            sidecars.append(sidecar)
            engines.append(engine)
        router = await stack.enter_async_context(smg(sidecars, tmp_path))
        conversations = [Conversation(number) for number in range(CONVERSATIONS)]

        async def take_turns(count):
            for engine in engines:
                engine.requests.clear()
            for _ in range(count):
                for conversation in conversations:
                    await conversation.take_turn(router)
            return [conversation.replicas(engines) for conversation in conversations]

        before = await take_turns(4)
        assert [len(replicas) for replicas in before] == [1] * CONVERSATIONS
        assert len(set().union(*before)) > 1

        (killed,) = before[0]
        sidecars[killed].process.kill()
        await take_turns(1)
        await eventually(lambda: has_workers(router, 2))
        after = await take_turns(3)
        assert [len(replicas) for replicas in after] == [1] * CONVERSATIONS
        assert all(new == old for old, new in zip(before, after, strict=True) if old != {killed})


async def prompt_through(http, engine, captured):
    """None if the request is refused."""
    headers = {name: value for name, value in captured["headers"].items() if "session" in name}
    async with http.post(captured["path"], json=captured["body"] | {"model": "deepseek"}, headers=headers) as response:
        await response.read()
        return engine.requests[-1].prompt if response.ok else None


@pytest.mark.parametrize(("flags", "refused_by_smg"), [([], {"claude-code", "codex"}), (BY_SESSION, {"codex"})])
async def test_a_real_clients_prompt_is_unchanged_if_the_router_takes_it(tmp_path, flags, refused_by_smg):
    refused = set()
    async with proxied_engine("v4-0731") as (sidecar, engine), smg([sidecar], tmp_path, *flags) as router:
        engine.script = "{}"
        for file in CLIENT_REQUESTS.glob("*.json"):
            captured = json.loads(file.read_text("utf-8"))
            direct = await prompt_through(sidecar.http, engine, captured)
            routed = await prompt_through(router, engine, captured)
            assert direct and routed in (direct, None), file.name
            if routed is None:
                refused.add("codex" if file.stem.startswith("codex") else file.stem)
    assert refused == refused_by_smg


def test_the_router_discovers_the_sidecars(sidecar_chart):
    pod = pod_template(render(sidecar_chart, sidecar_chart / "vllm.yaml", release="deepseek"))
    selector = dict(label.split("=") for label in ARGUMENTS[ARGUMENTS.index("--selector") + 1 :])
    assert selector.items() <= pod["metadata"]["labels"].items()
    assert f"--service-discovery-port={pod['spec']['initContainers'][0]['ports'][0]['containerPort']}" in ARGUMENTS
