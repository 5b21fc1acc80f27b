// official_client.mjs FOLDER ERA CALLS (URL | COMMAND...): list and call with the TypeScript client installed in FOLDER.
import { createRequire } from "node:module";

const [folder, era, calls, peer, ...args] = process.argv.slice(2);
const require = createRequire(`${folder}/`);
const modules = folder.endsWith("typescript-client")
  ? ["client", "client/stdio"]
  : ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"];
const sdk = Object.assign({}, ...modules.map((name) => require(`@modelcontextprotocol/${name}`)));

const mode = era === "legacy" ? era : { pin: era };
const client = new sdk.Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
await client.connect(
  peer.startsWith("http:")
    ? new sdk.StreamableHTTPClientTransport(new URL(peer))
    : new sdk.StdioClientTransport({ command: peer, args, env: process.env }),
);
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const prompts = (await client.listPrompts()).prompts.map((prompt) => prompt.name);
await client.listResources();
const results = [];
for (const [name, values] of JSON.parse(calls)) results.push(await client.callTool({ name, arguments: values }));
console.log(JSON.stringify({ version: client.getNegotiatedProtocolVersion?.(), tools, prompts, results }));
await client.close();
