// An agent on the official A2A SDK. Its card offers the versions given, and it greets once it knows a name.
import { createServer } from "node:http";
import { AgentCard, Message, Task } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";
import { listen } from "./gateway.js";

const app = express();
const url = await listen(createServer(app));
const offer = (protocolVersion) => ({ url: `${url}/rpc`, protocolBinding: "JSONRPC", protocolVersion });
const card = AgentCard.fromJSON({
  name: "Greeter",
  description: "Greets people",
  version: "1",
  capabilities: {},
  supportedInterfaces: process.argv.slice(2).map(offer),
  skills: [{ id: "greet", name: "Greet", description: "Say hello by name" }],
});

const toiling = new Map();
let cancelled = 0;

const executor = {
  async execute({ taskId, contextId, task, userMessage, context }, bus) {
    const text = userMessage.parts[0].content.value;
    const say = (words) => ({
      messageId: crypto.randomUUID(),
      role: "ROLE_AGENT",
      contextId,
      parts: [{ text: words }],
    });
    const publish = (members) => bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, ...members })));
    if (task) {
      publish({
        status: { state: "TASK_STATE_COMPLETED" },
        artifacts: [{ artifactId: "a", parts: [{ text: `Hello, ${text}!` }] }],
      });
    } else if (text === "toil") {
      publish({ status: { state: "TASK_STATE_WORKING", message: say("Toiling") } });
      await new Promise((stop) => toiling.set(taskId, { stop, publish }));
    } else if (text === "cancelled") {
      bus.publish(AgentEvent.message(Message.fromJSON(say(`${cancelled}`))));
    } else if (text === "version") {
      bus.publish(AgentEvent.message(Message.fromJSON(say(context.requestedVersion))));
    } else {
      publish({ status: { state: "TASK_STATE_INPUT_REQUIRED", message: say("Who is it?") } });
    }
    bus.finished();
  },
  async cancelTask(taskId) {
    cancelled++;
    const { stop, publish } = toiling.get(taskId);
    publish({ status: { state: "TASK_STATE_CANCELED" } });
    stop();
  },
};

const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
const legacyCompat = { enabled: true };
app.use("/rpc", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication, legacyCompat }));
app.use("/.well-known/agent-card.json", (request, _, next) => {
  // An agent that knows only 0.3 has only that form of card.
  if (!process.argv.includes("1.0")) delete request.headers["a2a-version"];
  next();
});
app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler, legacyCompat }));
console.log(url);
