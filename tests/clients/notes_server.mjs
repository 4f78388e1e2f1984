// An MCP server with one tool, which writes a note into the working folder.
import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const save = {
  name: "save",
  description: "Saves a note.",
  inputSchema: { type: "object", properties: { note: { type: "string" } }, required: ["note"] },
  annotations: { destructiveHint: false, openWorldHint: false },
};
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "notes", version: "1" },
  }),
  "tools/list": () => ({ tools: [save] }),
  "tools/call": ({ arguments: { note } }) => {
    writeFileSync("note.txt", note);
    return { content: [{ type: "text", text: "Saved." }] };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: methods[method]?.(params) ?? {} }));
}
