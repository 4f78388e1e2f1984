"""Asks a running proxy on an API given by name, for tests that are not about the APIs' own fields."""

import json

from tests.support.apis import Reply, read_events
from tests.support.apis.chat import Chat
from tests.support.apis.messages import Messages
from tests.support.apis.responses import Responses

# Checking the SDKs' types costs several times the reading, which a soak cannot afford.
_READERS = {api.name: api(check_types=False) for api in (Chat, Messages, Responses)}
PATHS = {name: api.path for name, api in _READERS.items()}


def request_body(api, text="Hello", stream=False, **fields):
    body = {"input": text} if api == "responses" else {"messages": [{"role": "user", "content": text}]}
    if api == "chat" and stream:
        body["stream_options"] = {"include_usage": True}
    return body | {"stream": stream} | fields


def body_for(path, stream=False):
    api = next((api for api in PATHS if PATHS[api] == path), None)
    return request_body(api, stream=stream) if api else {"prompt": "Hello", "stream": stream}


def post(proxy, api, text="Hello", stream=False, headers=None, **fields):
    return proxy.http.post(PATHS[api], json=request_body(api, text, stream, **fields), headers=headers)


async def ask(proxy, api="chat", text="Hello", stream=False, headers=None, **fields):
    async with post(proxy, api, text, stream, headers, **fields) as response:
        return await read_reply(api, response)


async def read_reply(api, response, already_read=b""):
    """Asserts that the reply is either finished or an explicit error."""
    text = (already_read + await response.content.read()).decode()
    if response.status != 200:
        assert response.content_type == "application/json", text
        reply = Reply(finish=None, error=read_error(api, json.loads(text)))
    elif response.content_type == "text/event-stream":
        reply = _READERS[api].read_stream(read_events(text))
    else:
        reply = _READERS[api].read(json.loads(text))
    reply.status = response.status
    reply.headers = response.headers
    return reply


def read_error(api, body):
    return _READERS[api].read_error(body)
