from agent_framework import Agent


def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"It rains in {city}."


async def converse(model, questions, stream, stateless):
    agent = Agent(client=model, tools=[weather], default_options={"store": False} if stateless else None)
    session = agent.create_session()
    for question in questions:
        if stream:
            print("".join([update.text async for update in agent.run(question, session=session, stream=True)]))
        else:
            print((await agent.run(question, session=session)).text)
