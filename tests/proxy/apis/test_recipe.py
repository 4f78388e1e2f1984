"""Prompts equal those of DeepSeek's own library, but for the differences in docs/deepseek-recipe.md."""

import json
import random
import re
from pathlib import Path

import deepseek_recipe as recipe
import pytest

from tests.proxy.apis.recipe_cases import DIFFERENCES, random_messages, random_responses
from tests.support.apis import MESSAGES, RESPONSES
from tests.support.checkpoints import checkpoint

PEERS = {
    "v4-0731": ("DeepSeek-V4-Pro", recipe.DeepseekV4Encoding),
    "v4.1": ("DeepSeek-V4.1-Flash", recipe.DeepseekV41Encoding),
}
READERS = {MESSAGES: recipe.MessagesRequest, RESPONSES: recipe.ResponsesRequest}


def convert(profile, api, request):
    body = json.dumps(request | {"model": PEERS[profile][0]})
    return READERS[api](body).convert(recipe.ConversionOptions()).conversation


def their_prompt(profile, api, request):
    try:
        return PEERS[profile][1]().render_conversation(convert(profile, api, request)).prompt
    except (recipe.ConversionError, ValueError) as error:
        return f"Refused: {error}"


async def our_request(service, api, request):
    """The first request that the engine gets."""
    service.engine.requests.clear()
    service.writes("Hm.", "Sunny.", ("weather", {}))
    status, body = await service.proxy.post(api.path, request | {api.limit_field: 1})
    assert status == 200, body
    return service.engine.requests[0]


@pytest.mark.parametrize(
    ("api", "generate"), [(MESSAGES, random_messages), (RESPONSES, random_responses)], ids=["messages", "responses"]
)
@pytest.mark.parametrize("seeds", [range(20), pytest.param(range(20, 200), marks=pytest.mark.slow)], ids=str)
async def test_generated_requests_give_the_same_ids(service, api, generate, seeds):
    tokenizer = recipe.Tokenizer.from_file(str(checkpoint(service.profile) / "tokenizer.json"))
    encoding = PEERS[service.profile][1]().with_tokenizer(tokenizer)
    for seed in seeds:
        request = generate(random.Random(seed), service.profile)
        ours = await our_request(service, api, request)
        assert ours.prompt == their_prompt(service.profile, api, request), request
        assert ours.ids == encoding.encode(convert(service.profile, api, request)), request


@pytest.mark.parametrize("difference", DIFFERENCES, ids=lambda each: f"{each.api.name}-{each.name}")
async def test_an_intended_difference(service, difference):
    request = difference.api.request(True) | difference.fields
    ours = (await our_request(service, difference.api, request)).prompt
    theirs = their_prompt(service.profile, difference.api, request)
    if difference.only not in (None, service.profile):
        assert ours == theirs
    else:
        assert re.search(difference.ours, ours), ours
        assert re.search(difference.theirs, theirs), theirs
        assert not (re.search(difference.ours, theirs) and re.search(difference.theirs, ours))


def test_the_docs_list_exactly_these_differences():
    page = (Path(__file__).parents[3] / "docs/deepseek-recipe.md").read_text("utf-8")
    assert set(re.findall(r"^\| \*\*(.+?)\*\*", page, re.MULTILINE)) == {each.name for each in DIFFERENCES}
