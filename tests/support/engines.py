"""A stand-in for an inference engine, on a real socket, that recites a script and is as strict as the real one."""

import asyncio
import base64
import json
import ssl
import tempfile
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import pydantic
import trustme
from aiohttp import web
from multidict import CIMultiDictProxy
from tokenizers import Tokenizer

from tests.support.checkpoints import BOS, EOS, checkpoint, reference_tokenizer
from tests.support.engine_kinds import KINDS, nested_error
from tests.support.generation import generate, only_instance, only_text

DONE = b"data: [DONE]\n\n"
IMAGE_TOKENS = 256


def sse(payload):
    return b"data: %b\n\n" % json.dumps(payload, ensure_ascii=False).encode()


def text_event(text, finish=None):
    """One well-formed stream event, for a fault to send before it misbehaves."""
    return sse({"choices": [{"index": 0, "text": text, "finish_reason": finish}]})


async def open_stream(request, headers=None):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"} | (headers or {}))
    await response.prepare(request)
    return response


@dataclass
class EngineRequest:
    """One request for a completion, as the engine saw it. On any route, `body` is in /v1/completions' words."""

    body: dict
    headers: CIMultiDictProxy
    tokenizer: Tokenizer = field(repr=False)
    schema: dict | None = None  # the JSON schema that this engine would have enforced
    grammar: dict | None = None  # any other constraint, under the name of its notation
    path: str = "/v1/completions"
    images: list[bytes] = field(default_factory=list, repr=False)
    adapter: str | None = None
    usage: dict | None = None
    aborted: bool = False

    @property
    def ids(self):
        prompt = self.body["prompt"]
        return self.tokenizer.encode(prompt, add_special_tokens=False).ids if isinstance(prompt, str) else prompt

    @cached_property
    def prompt(self):
        return self.tokenizer.decode(self.ids, skip_special_tokens=False)


class RefusalError(Exception):
    def __init__(self, message, status=400, kind="BadRequestError", code=None):
        super().__init__(message, code or status, kind)
        self.status = status


def validated(model, body):
    try:
        return model.model_validate(body)
    except pydantic.ValidationError as error:
        raise RefusalError(str(error.errors(include_url=False, include_input=False))) from None


class ScriptedEngine:
    """Serves /v1/completions, /v1/models and the tokenize route of one of `KINDS`.

    `profile` is a DeepSeek profile's name, or the `Path` of any checkpoint folder, whose `end_token` is then needed.
    Set these at any time; `reset()` puts them back:

    script         the model's output, without EOS: a string, or a function of (prompt text, request body)
    cuts           "tokens", "characters" or "whole": how much text goes in one event
    delay, pause   seconds before the first event, and after each one
    finish         a finish reason to send in place of the true one, such as "abort"
    cached_tokens  the prefix cache hits to report
    constrains     False to ignore schemas, as TensorRT-LLM does without guided decoding
    fault          an async function of the aiohttp request that answers for a completion itself, or returns None
    refuses        a function of the request body that gives a refusal's (status, message), or None; 200 is in-stream
    info           the body of each of the engine's own information routes, such as /props, by path
    chat_template  a function from a chat request's body to the prompt that the engine's own endpoint would render

    These can be given at the start too, and `reset()` leaves them:

    own_route      True to offer the engine's own route, which returns ids
    vision         True to take images on that route, each as `IMAGE_TOKENS` positions
    adapters       the names of its LoRA adapters

    To change how a route answers even the probes, replace `generate` or `list_models` before the start.
    Read `requests` (completions only), `paths` (every route), `active`, and the events `started` and `aborted`.
    The proxy's probes go to `probes` and not to `requests`, and `fault`, `delay` and `finish` leave them alone.
    The model's `root` is its tokenizer folder. With `tls`, `ca_file` is the authority to trust.
    """

    def __init__(
        self,
        profile,
        kind="vllm",
        context=1 << 20,
        *,
        model="deepseek",
        root=None,
        key=None,
        tls=False,
        end_token=EOS,
        own_route=False,
        vision=False,
        adapters=(),
    ):
        self.kind = KINDS[kind]
        self.context = context
        self.model = model
        self.key = key
        self.end_token = end_token
        self.own_route = own_route
        self.vision = vision
        self.adapters = adapters
        self.probes = []
        if isinstance(profile, Path):
            self.tokenizer = Tokenizer.from_file(str(profile / "tokenizer.json"))
            self.root = str(root or profile)
            self._bos = ""
        else:
            self.tokenizer = reference_tokenizer(profile)
            self.root = str(root or checkpoint(profile))
            self._bos = "" if profile.startswith("v4") else BOS  # only the older tokenizers put it in front
        self.port = 0
        self.active = 0
        self._runner = None
        self._tls = self._issue_certificate() if tls else None
        self.reset()

    def reset(self):
        self.script = ""
        self.cuts = "tokens"
        self.delay = 0
        self.pause = 0
        self.finish = None
        self.cached_tokens = 0
        self.constrains = True
        self.fault = None
        self.refuses = None
        self.chat_template = None
        self.info = self.kind.info_routes(self.root, self.context)
        self.requests = []
        self.paths = []
        self.started = asyncio.Event()
        self.aborted = asyncio.Event()

    @property
    def url(self):
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.stop()

    async def start(self):
        """Listens; after `stop()`, on the same port again."""
        app = web.Application(client_max_size=1 << 28, middlewares=[self._guard])
        app.router.add_post("/v1/completions", self._completions)
        if self.kind.own_route:
            app.router.add_post(self.kind.own_route.path, self.generate)
        app.router.add_post("/v1/chat/completions", self._chat)
        app.router.add_post(self.kind.tokenize_route, self._tokenize)
        app.router.add_get("/v1/models", self.list_models)
        for route in self.info:
            app.router.add_get(route, self._info)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, keepalive_timeout=5)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, ssl_context=self._tls, backlog=2048).start()
        self.port = self._runner.addresses[0][1]

    async def stop(self):
        """Dies as a killed process does: every connection drops, mid-stream or idle."""
        if runner := self._runner:
            self._runner = None
            for site in runner.sites:
                await site.stop()
            for connection in runner.server.connections:
                if connection.transport:
                    connection.transport.abort()
            await runner.cleanup()

    def _issue_certificate(self):
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        self._ca_folder = tempfile.TemporaryDirectory()
        self.ca_file = Path(self._ca_folder.name, "ca.pem")
        authority.cert_pem.write_to_path(self.ca_file)
        return context

    @web.middleware
    async def _guard(self, request, handler):
        self.paths.append(request.path)
        if self.key and request.headers.get("Authorization") != f"Bearer {self.key}":
            return web.json_response({"error": "Unauthorized"}, status=401)
        try:
            return await handler(request)
        except RefusalError as refusal:
            return web.json_response(self.kind.error(*refusal.args), status=refusal.status)

    async def list_models(self, _):
        card = {"id": self.model, "object": "model", "created": 1, **self.kind.card(self.root, self.context)}
        adapter = card | {"parent": self.model, "max_model_len": None}
        adapters = [adapter | {"id": name, "root": f"/adapters/{name}"} for name in self.adapters]
        return web.json_response({"object": "list", "data": [card, *adapters]})

    async def _info(self, request):
        return web.json_response(self.info[request.path])

    async def _tokenize(self, request):
        asked = validated(self.kind.tokenize_request, await request.json())
        text = self._bos + asked.text if asked.add_special_tokens else asked.text
        return web.json_response({"tokens": self.tokenizer.encode(text, add_special_tokens=False).ids})

    async def _chat(self, request):
        if not self.chat_template:
            raise RefusalError("This model has no chat template.")
        body = await request.json()
        ids = self.tokenizer.encode(self.chat_template(body), add_special_tokens=False).ids
        choice = {"index": 0, "message": {"role": "assistant", "content": "Hi"}, "finish_reason": "length"}
        echo = {"prompt_token_ids": ids} if body.get("return_token_ids") else {}
        return web.json_response({"choices": [choice], "usage": self._usage(len(ids), 1), **echo})

    async def _completions(self, request):
        return await self._serve(request, EngineRequest(await request.json(), request.headers, self.tokenizer))

    async def generate(self, request):
        route = self.kind.own_route
        if not self.own_route:
            raise RefusalError("Scale-out endpoints are disabled.", 403, "PermissionDeniedError")
        asked = validated(route.request, await request.json())
        images = [base64.b64decode(url.partition(";base64,")[2], validate=True) for url in asked.image_urls()]
        if images and not self.vision and route.text_only:
            raise RefusalError(route.text_only)
        seen = EngineRequest(asked.as_completion(), request.headers, self.tokenizer, path=route.path)
        seen.images = images if self.vision else []
        return await self._serve(request, seen)

    async def _serve(self, request, seen):
        if request.headers.get("X-Request-Id") == "seekgate-probe":
            self.probes.append(seen)
            return await self._answer(request, seen, is_probe=True)
        self.requests.append(seen)
        self.started.set()
        self.active += 1
        try:
            if self.fault and (response := await self.fault(request)) is not None:
                return response
            return await self._answer(request, seen, is_probe=False)
        except asyncio.CancelledError, ConnectionError:
            seen.aborted = True
            self.aborted.set()
            raise asyncio.CancelledError from None
        finally:
            self.active -= 1

    async def _answer(self, request, seen, is_probe):
        asked = validated(self.kind.request, seen.body)
        if refusal := self.refuses and self.refuses(seen.body):
            return await self._refuse(request, *refusal)
        if (most := self.kind.max_logprobs) and (asked.logprobs or 0) > most:
            message = f"Requested sample logprobs of {asked.logprobs}, which is greater than max allowed: {most}"
            return await self._refuse(request, 200, message, code=400)
        seen.adapter = self._adapter(asked.model) or seen.body.get("lora_path")
        prompt_tokens = len(seen.ids) + (IMAGE_TOKENS - 1) * len(seen.images)
        limit = self._token_limit(prompt_tokens, asked.max_tokens)
        if self.constrains:
            seen.schema = asked.schema_to_enforce()
            seen.grammar = asked.grammar_to_enforce()
        text = self._forced_output(seen, asked)
        if text is None:
            text = "Hi" if is_probe else self._scripted_output(seen)
        generation = generate(text, self.tokenizer, self.end_token, self.kind, asked, limit)
        if self.finish and not is_probe:
            generation = replace(generation, finish=self.finish)
        seen.usage = self._usage(prompt_tokens, len(generation.tokens))
        if not asked.stream:
            choice = self._choice(asked, generation.text, generation.tokens) | self._ending(generation)
            return web.json_response(self._reply([choice], usage=seen.usage))
        response = await open_stream(request)
        await asyncio.sleep(0 if is_probe else self.delay)
        events = self._text_events if seen.path == "/v1/completions" else self._id_events
        for event in events(asked, generation, seen.usage):
            await response.write(event)
            await asyncio.sleep(self.pause)
        return response

    async def _refuse(self, request, status, message, code=None):
        if status != 200:
            raise RefusalError(message, status)
        response = await open_stream(request)
        await response.write(sse(nested_error(message, code, "BadRequestError")) + DONE)
        return response

    def _adapter(self, model):
        for adapter in self.adapters:
            if model == self.kind.adapter_name.format(base=self.model, adapter=adapter):
                return adapter
        if self.kind.checks_model and model not in (None, self.model):
            raise RefusalError(f"The model `{model}` does not exist.", 404, "NotFoundError")
        return None

    def _token_limit(self, prompt_tokens, max_tokens):
        room = self.context - prompt_tokens
        if room < 1:
            message = self.kind.overflow.format(prompt=prompt_tokens, context=self.context)
            raise RefusalError(message, kind=self.kind.overflow_type, code=self.kind.overflow_code)
        wanted = max_tokens or self.kind.default_max_tokens or room
        if message := self.kind.max_tokens_refusal(prompt_tokens, wanted, self.context):
            raise RefusalError(message)
        return min(wanted, room)

    def _forced_output(self, seen, asked):
        """A bias or a grammar that leaves no choice decides the output."""
        if favoured := [int(token) for token, bias in (asked.logit_bias or {}).items() if bias >= 100]:
            return self.tokenizer.decode(favoured[:1], skip_special_tokens=False)
        if forced := only_instance(seen.schema):
            return json.dumps(forced[0])
        return only_text(seen.grammar)

    def _scripted_output(self, seen):
        return self.script(seen.prompt, seen.body) if callable(self.script) else self.script

    def _id_events(self, asked, generation, usage):
        yield from map(sse, self.kind.own_route.events(asked, generation.groups(self.cuts), generation.finish, usage))
        yield DONE

    def _text_events(self, asked, generation, usage):
        written = 0
        for text, tokens in generation.pieces(self.cuts):
            written += len(tokens)
            early_usage = self.kind.early_usage(usage, written) if asked.wants_early_usage else {}
            yield sse(self._reply([self._choice(asked, text, tokens)], **early_usage))
        last = [self._choice(asked, "", []) | self._ending(generation)]
        if self.kind.usage_with_finish:
            yield sse(self._reply(last, usage=usage)) + DONE
        elif asked.stream_options and asked.stream_options.include_usage:
            yield sse(self._reply(last)) + sse(self._reply([], usage=usage)) + DONE
        else:
            yield sse(self._reply(last)) + DONE

    def _choice(self, asked, text, tokens):
        wanted = tokens and asked.logprobs is not None and asked.logprobs >= self.kind.logprobs_from
        logprobs = self.kind.logprobs(tokens) if wanted else None
        return {"index": 0, "text": text, "logprobs": logprobs, "finish_reason": None}

    def _ending(self, generation):
        name = self.kind.matched_stop_field
        return {"finish_reason": generation.finish} | ({name: generation.matched_stop} if name else {})

    def _reply(self, choices, **extra):
        return {"id": "cmpl-1", "object": "text_completion", "model": self.model, "choices": choices, **extra}

    def _usage(self, prompt_tokens, completion_tokens):
        return {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": completion_tokens,
            "total_tokens": prompt_tokens + completion_tokens,
            "prompt_tokens_details": {"cached_tokens": min(self.cached_tokens, prompt_tokens)},
        }
