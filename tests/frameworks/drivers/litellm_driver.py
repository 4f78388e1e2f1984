import json

import litellm

PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": PARAMETERS}}]


def next_message(model, messages, stream):
    reply = litellm.completion(**model, messages=messages, tools=TOOLS, stream=stream)
    return (litellm.stream_chunk_builder(list(reply)) if stream else reply).choices[0].message


async def converse(model, questions, stream, **_):
    messages = []
    for question in questions:
        messages.append({"role": "user", "content": question})
        while (message := next_message(model, messages, stream)).tool_calls:
            messages.append(message)
            for call in message.tool_calls:
                city = json.loads(call.function.arguments)["city"]
                messages.append({"role": "tool", "tool_call_id": call.id, "content": f"It rains in {city}."})
        messages.append(message)
        print(message.content)
