"""Reads a request's body within the size limit and the shared memory budget."""

import asyncio
import io

from aiohttp import HttpVersion11, hdrs, web
from aiohttp.http import HttpProcessingError

from seekgate.transport.budget import MemoryBudget
from seekgate_rewriters.errors import BadRequestError, TooLargeError, UnavailableError

NO_MEMORY = "the proxy is overloaded: other requests hold all of requests_mib"

# A client must send this much before it gets a reservation, so one that only announces a body holds nothing.
_UNRESERVED_BYTES = 64 << 10
# A prompt is held as ids, and as their JSON.
_BYTES_PER_TOKEN = 12
_LONGEST_PROMPT = 1 << 20


def _memory_to_prepare(body_size: int) -> int:
    """The body, what is read from it, and the prompt. At worst, each byte is a token."""
    return 3 * body_size + _BYTES_PER_TOKEN * min(body_size, _LONGEST_PROMPT)


class RequestBody:
    """One request's body, and the memory that is reserved for it until `release`. Call `tick` once a second."""

    def __init__(self, request: web.BaseRequest, budget: MemoryBudget, limit: int) -> None:
        self.upload_seconds = 0
        self.waiting_seconds = 0
        self._request = request
        self._budget = budget
        self._limit = limit
        self._size = 0
        self._prompt_memory = 0
        self._is_uploading = False
        self._may_read_up_to = _UNRESERVED_BYTES

    async def read(self) -> bytes:
        length = self._request.content_length or 0
        if length > self._limit:
            raise self._too_large()
        self._is_uploading = True
        try:
            body = await self._receive(length)
        except web.RequestPayloadError, HttpProcessingError:
            raise BadRequestError("the body does not match its Content-Encoding or Transfer-Encoding") from None
        finally:
            self._is_uploading = False
        await self._budget.reserve(self, _memory_to_prepare(self._size))
        return body

    async def extend(self, size: int) -> None:
        """Gets the memory for `size` more bytes, which the body only names."""
        needed = _memory_to_prepare(self._size + size)
        if not self._budget.fits(self, needed):
            # Requests that waited for more while they held much could wait for each other for ever.
            if self._size > _UNRESERVED_BYTES:
                raise UnavailableError(NO_MEMORY)
            self._budget.resize(self, 0)
        self._size += size
        await self._budget.reserve(self, needed)

    def keep_prompt(self, tokens: int) -> None:
        """The prompt is ready, so its real length takes the place of the estimate."""
        self._prompt_memory = 2 * self._size + _BYTES_PER_TOKEN * tokens
        self._budget.resize(self, self._prompt_memory)

    def keep_logprobs(self, size: int) -> None:
        """The reply holds `size` bytes of them so far. Replies that waited for more could wait for each other."""
        needed = self._prompt_memory + size
        if needed > self._budget.largest:
            raise TooLargeError("the log probabilities need over half of requests_mib; ask for fewer", "top_logprobs")
        if not self._budget.fits(self, needed):
            raise UnavailableError(NO_MEMORY)
        self._budget.resize(self, needed)

    def release(self) -> None:
        self._budget.resize(self, 0)

    def tick(self) -> None:
        if self._budget.is_waiting(self):
            self.waiting_seconds += 1
        elif self._is_uploading:
            self.upload_seconds += 1
            # A slow client keeps only what it has sent. It asks for the rest again once it has sent more.
            self._budget.shrink(self, self._size)
            self._may_read_up_to = min(self._may_read_up_to, self._size + _UNRESERVED_BYTES)

    async def _receive(self, stated_length: int) -> bytes:
        headers = self._request.headers
        content = self._request.content
        is_compressed = hdrs.CONTENT_ENCODING in headers
        expected_size = self._limit if is_compressed else stated_length or self._limit
        if hdrs.EXPECT in headers:
            self._invite()
        body = io.BytesIO()
        while not content.at_eof():
            if self._size > self._may_read_up_to:
                await self._reserve_unread(_memory_to_prepare(expected_size))
                self._may_read_up_to = expected_size
            self._size += body.write(await content.readany())
            if self._size > self._limit:
                raise self._too_large()
            if is_compressed:
                # A little input can expand for a long time without a read that waits.
                await asyncio.sleep(0)
        return body.getvalue()

    async def _reserve_unread(self, size: int) -> None:
        """While the request waits, the rest of its body stays with the operating system."""
        transport = self._request.transport
        if transport is None or self._budget.fits(self, size):
            await self._budget.reserve(self, size)
            return
        transport.pause_reading()
        try:
            await self._budget.reserve(self, size)
        finally:
            if not transport.is_closing():
                transport.resume_reading()

    def _invite(self) -> None:
        """curl asks before it sends a large body."""
        request = self._request
        asks = request.headers[hdrs.EXPECT].lower() == "100-continue" and request.version >= HttpVersion11
        if asks and request.transport and not request.transport.is_closing():
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def _too_large(self) -> TooLargeError:
        return TooLargeError(f"the request is larger than {self._limit >> 20} MiB")
