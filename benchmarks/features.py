"""Checks that a feature was really at work while it was timed. A proxy without it gives the same answers."""

from benchmarks.answers import check
from benchmarks.client import Client


async def took_ids_route(client: Client) -> None:
    check("token_ids" in await client.last_engine_request(), True)


async def sent_grammar(client: Client) -> None:
    check(b"structural_tag" in await client.last_sent(), True)


async def exported_spans(client: Client) -> None:
    check(b"gen_ai." in await client.last_sent("spans"), True)


async def inspector_lists_requests(client: Client) -> None:
    async with client.session.get(f"http://127.0.0.1:{client.ports['spare_port']}/requests") as response:
        check(len(await response.json()) > 0, True)
