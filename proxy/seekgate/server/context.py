"""One API request, as its handler sees it."""

import asyncio
import random
import re
import time
from collections.abc import Awaitable, Callable

from aiohttp import web

from seekgate.models.registry import ModelRegistry
from seekgate.models.served import ServedModel
from seekgate.server import cors
from seekgate.server.admission import Admission
from seekgate.server.auth import ANYONE, Client
from seekgate.server.replies import Replier
from seekgate.settings.schema import Settings
from seekgate.telemetry.record import RequestRecord
from seekgate.transport.budget import MemoryBudget
from seekgate.transport.request_body import NO_MEMORY, RequestBody
from seekgate.transport.response import ResponseWriter
from seekgate_rewriters.apis.shared.base import Api
from seekgate_rewriters.errors import BadRequestError, RequestError, UnavailableError

_REQUEST_ID = re.compile(r"[\w.:=/+-]{1,128}", re.ASCII)

Handler = Callable[["RequestContext"], Awaitable[web.StreamResponse]]


class RequestContext(Replier):
    """Who is asking and for what, the ways to reply, and what the request holds until `close`."""

    def __init__(
        self,
        request: web.BaseRequest,
        label: str,
        api: Api,
        settings: Settings,
        admission: Admission,
        budget: MemoryBudget,
    ) -> None:
        offered = request.headers.get("x-request-id")
        self.id = offered if offered and _REQUEST_ID.fullmatch(offered) else random.randbytes(16).hex()
        # OpenAI's SDK reads the first, and Anthropic's the second.
        headers = f"X-Request-Id: {self.id}\r\nRequest-Id: {self.id}\r\n"
        if settings.cors_origins:
            headers += cors.response_headers(settings.cors_origins, request.headers)
        super().__init__(api, ResponseWriter(request, headers))
        self.request = request
        self.settings = settings
        self.client = ANYONE
        self.record = RequestRecord(self.id, label, request.headers)
        self._body = RequestBody(request, budget, settings.max_body_mib << 20)
        self._admission = admission
        self._places = 0
        self._task: asyncio.Task[object] | None = None
        self._interruption: RequestError | None = None

    @property
    def is_alone(self) -> bool:
        """Whether no other request is in flight."""
        return self._admission.in_flight == self._places

    async def read_body(self) -> bytes:
        """Waits until there is memory for it."""
        body = await self._body.read()
        self.record.body_read_at = time.monotonic()
        return body

    async def reserve_for_stored(self, size: int) -> None:
        """Gets the memory for stored items, which count as part of the body."""
        await self._body.extend(size)

    def route(self, models: ModelRegistry, name: str) -> ServedModel:
        """The model that `name` means, if this client may use it."""
        model = models.route(name, self.client.may_use)
        self.record.model = model.name
        self.client.require(model.settings)
        return model

    def admit(self, choices: int, prompt_tokens: int) -> None:
        """Counts the request at its real size, before it goes to the engine."""
        if choices > self._places:
            self._admission.check_choices(self.client, choices)
            self._take_places(choices - self._places)
        self._body.keep_prompt(prompt_tokens)

    def keep_logprobs(self, size: int) -> None:
        """Counts the bytes of log probabilities that the reply holds so far, and fails if there is no room."""
        self._body.keep_logprobs(size)

    def identify(self, client: Client) -> None:
        self.client = client
        self.record.client = client.name

    async def run(self, handler: Handler) -> web.StreamResponse:
        """Runs `handler` in one of the client's places, until the client has taken the whole reply."""
        self._take_places(1)
        self._task = asyncio.current_task()
        try:
            response = await handler(self)
            if self.http.transport.get_write_buffer_size():
                await self.http.flush()
            return response
        except asyncio.CancelledError:
            # If the client has left as well, that cancellation stands.
            if self._task and self._interruption and self._task.uncancel() == 0:
                raise self._interruption from None
            raise
        finally:
            self._task = None

    def interrupt(self, error: RequestError) -> None:
        """Ends the request with `error`, wherever it is waiting."""
        if self._task and self._interruption is None:
            self._interruption = error
            self._task.cancel()

    def tick(self) -> None:
        settings = self.settings
        self._body.tick()
        self.http.tick()
        if self._body.upload_seconds > settings.idle_timeout:
            self.interrupt(BadRequestError("the request's body did not arrive in time"))
        elif self._body.waiting_seconds > settings.first_token_timeout:
            self.interrupt(UnavailableError(NO_MEMORY))
        elif self.http.stalled_seconds > settings.idle_timeout:
            self.http.transport.abort()
        self._keep_alive(settings.keep_alive_interval)

    def close(self) -> None:
        self._admission.give_back(self.client, self._places)
        self._body.release()
        if self.stream:
            self.stream.release()

    def _take_places(self, places: int) -> None:
        self._admission.take(self.client, places)
        self._places += places
