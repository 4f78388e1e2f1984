"""Proxies that share an engine and a store, and take requests in turn."""

import contextlib
import itertools

from tests.support.apis import read_events
from tests.support.dsml import Dsml
from tests.support.engines import ScriptedEngine
from tests.support.proxy import flags_for, running_proxy

PROFILE = "v4.1"
CLIENTS = [{"name": "alice", "keys": ["alice-key", "alice-spare"]}, {"name": "bob", "keys": ["bob-key"]}]
WEATHER = {"name": "weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}
TOOLS = [{"type": "function", **WEATHER}]


def user(text):
    return {"role": "user", "content": text}


def result_of(response):
    return {"type": "function_call_output", "call_id": response["output"][-1]["call_id"], "output": "Cold."}


class Deployment:
    def __init__(self, engine, proxies):
        self.engine = engine
        self.proxies = proxies
        self._next_proxy = itertools.cycle(proxies)

    def writes(self, reasoning, text="", *calls):
        self.engine.script = lambda prompt, _: Dsml(PROFILE).turn(prompt, reasoning, text, *calls)

    @property
    def prompt(self):
        return self.engine.requests[-1].prompt

    async def send(self, method, path, body=None, key="alice-key"):
        """The status, and the body or a stream's events."""
        headers = {"Authorization": f"Bearer {key}"}
        async with next(self._next_proxy).http.request(method, path, json=body, headers=headers) as response:
            if response.content_type != "text/event-stream":
                return response.status, await response.json()
            events = read_events(await response.text())
            return response.status, [event for event in events if isinstance(event, dict)]

    async def ok(self, method, path, body=None, key="alice-key"):
        status, reply = await self.send(method, path, body, key)
        assert status == 200, reply
        return reply

    async def respond(self, items, key="alice-key", **fields):
        reply = await self.ok("POST", "/v1/responses", {"input": items, **fields}, key)
        return reply[-1]["response"] if fields.get("stream") else reply

    async def refusal(self, items, key="alice-key", **fields):
        status, reply = await self.send("POST", "/v1/responses", {"input": items, **fields}, key)
        return status, reply["error"]["code"], reply["error"]["param"]


@contextlib.asynccontextmanager
async def deployed(replicas=1, **settings):
    async with contextlib.AsyncExitStack() as stack:
        engine = await stack.enter_async_context(ScriptedEngine(PROFILE))
        args = flags_for(engine, PROFILE)
        config = {"clients": CLIENTS, **settings}
        proxies = [await stack.enter_async_context(running_proxy(*args, config=config)) for _ in range(replicas)]
        deployment = Deployment(engine, proxies)
        deployment.writes("Hm.", "Sunny.")
        yield deployment
