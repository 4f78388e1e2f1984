from pydantic_ai import Agent


def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"It rains in {city}."


async def converse(model, questions, stream, **_):
    async def read_events(_context, events):
        async for _ in events:
            pass

    agent = Agent(model, tools=[weather])
    history = []
    for question in questions:
        result = await agent.run(
            question, message_history=history, event_stream_handler=read_events if stream else None
        )
        history = result.all_messages()
        print(result.output)
