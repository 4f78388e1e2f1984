import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const weather = tool({
  description: "Gives the weather in a city.",
  inputSchema: z.object({ city: z.string() }),
  execute: async ({ city }) => `It rains in ${city}.`,
});

export async function converse(model, { questions, stream, stateless }) {
  const messages = [];
  const providerOptions = stateless ? { openai: { store: false, forceReasoning: true } } : undefined;
  for (const question of questions) {
    messages.push({ role: "user", content: question });
    const request = { model, messages, tools: { weather }, stopWhen: stepCountIs(9), providerOptions };
    const result = stream ? streamText(request) : await generateText(request);
    console.log(await result.text);
    messages.push(...(await result.responseMessages));
  }
}
