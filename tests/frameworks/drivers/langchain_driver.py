from langchain.agents import create_agent


def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"It rains in {city}."


async def converse(model, questions, stream, **_):
    agent = create_agent(model, [weather])
    messages = []
    for question in questions:
        state = {"messages": [*messages, ("user", question)]}
        if stream:
            async for mode, value in agent.astream(state, stream_mode=["messages", "values"]):
                if mode == "values":
                    messages = value["messages"]
        else:
            messages = (await agent.ainvoke(state))["messages"]
        print(messages[-1].text)
