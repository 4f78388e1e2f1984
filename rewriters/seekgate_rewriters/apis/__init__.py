"""The client APIs. Each folder reads its requests into `Request` and writes its replies from the event stream."""

from seekgate_rewriters.apis import chat, messages, responses

APIS = {api.name: api for api in (chat.API, messages.API, responses.API)}
