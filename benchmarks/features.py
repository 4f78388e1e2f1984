"""Checks that a feature was really at work while it was timed. A proxy without it gives the same answers."""

from benchmarks.answers import require
from benchmarks.client import Client


async def took_ids_route(client: Client) -> None:
    require("token_ids" in await client.last_engine_request(), "the request took /v1/completions")


async def sent_grammar(client: Client) -> None:
    require(b"structural_tag" in await client.last_sent(), "the engine got no grammar")


async def exported_spans(client: Client) -> None:
    require(b"gen_ai." in await client.last_sent("spans"), "the spans describe no request")


async def inspector_lists_requests(client: Client) -> None:
    async with client.session.get(f"http://127.0.0.1:{client.ports['spare_port']}/requests") as response:
        require(bool(await response.json()), "the inspector lists no request")
