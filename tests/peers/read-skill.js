// Finds a skill through the official client, and prints its SKILL.md once it has matched the listed digest.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { z } from "zod";
import { authorization, url } from "./gateway.js";

const client = new Client({ name: "interop", version: "1" }, { versionNegotiation: { mode: "auto" } });
const options = { requestInit: { headers: { authorization } } };
await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/v1/mcp`), options));

const { uri } = (await client.listResources()).resources.find(({ name }) => name === process.argv[2]);
const { skill } = await client.request({ method: "skills/get", params: { uri } }, z.looseObject({}));
const [{ text }] = (await client.readResource({ uri })).contents;
assert.equal(skill.resources[0].digest, `sha256:${createHash("sha256").update(text).digest("hex")}`);
process.stdout.write(text);
await client.close();
