// Drives the server that the arguments start with the official MCP client, and prints what it saw.
// The server starts outside the repository, which is the current folder and the client's root.
import { writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: "check", version: "1" }, { capabilities: { roots: {} } });
client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: pathToFileURL(process.cwd()).href }] }));
await client.connect(new StdioClientTransport({ command, args, cwd: homedir() }));

const call = async (name, input, options) =>
  (await client.callTool({ name, arguments: input }, undefined, options)).structuredContent;

const abort = new AbortController();
const progress = [];
const giveUpWhileReviewing = ({ message }) => {
  progress.push(message);
  if (message === "reviewing") abort.abort();
};
const cancelled = await call("review_branch", {}, { signal: abort.signal, onprogress: giveUpWhileReviewing }).then(
  () => false,
  () => abort.signal.aborted,
);
// The scripted model waits for this file. The ping shows that the server has read the cancellation.
await client.ping();
writeFileSync(`${homedir()}/gave-up`, "");
const { status, findings } = await call("review_branch", { branch: "" });
const { finding } = await call("show_finding", { id: findings[0].id });
const tools = (await client.listTools()).tools.map((tool) => tool.name);
await client.close();

console.log(JSON.stringify({ tools, status, body: finding.body, progress, cancelled }));
