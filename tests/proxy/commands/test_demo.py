import json
import shlex
import urllib.request

import openai

from tests.support.proxy import running_demo


async def test_the_demo_explains_itself_and_keeps_serving():
    async with running_demo() as shown:
        assert "scripted" in shown[0]
        (inspector,) = [line.split()[-1] for line in shown if "inspector" in line]
        with urllib.request.urlopen(f"{inspector}/requests") as listing:
            third, second, first = [entry["summary"] for entry in json.load(listing)]
        assert second["cached_tokens"] == first["input_tokens"]
        assert (third["prefix_break"], third["calls"]) == ("system", ["recovered"])
        _, url, *_, body = shlex.split(shown[-1])
        client = openai.OpenAI(base_url=url.removesuffix("/chat/completions"), api_key="none")
        request = json.loads(body)
        message = client.chat.completions.create(**request).choices[0].message
        assert json.loads(message.tool_calls[0].function.arguments) == {"city": "Hangzhou", "days": 3}
        request["messages"] += [message, {"role": "tool", "content": "Sunny"}]
        chunks = client.chat.completions.create(**request, stream=True)
        assert "no model is running" in "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
