// What the suite's scenarios of the tasks extension call. The slow tools are plain, so that it is toolbay that makes the tasks.
import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { asking, form, text } from "./conformance-tools.js";

const say = (value) => ({ content: [text(value)] });
const takesTasks = (params) =>
  params._meta["io.modelcontextprotocol/clientCapabilities"].extensions?.["io.modelcontextprotocol/tasks"];

/** The server's own tasks, each with its open questions. */
const questionsOf = new Map();
function describe(taskId) {
  const inputRequests = questionsOf.get(taskId);
  const state = Object.keys(inputRequests).length
    ? { status: "input_required", inputRequests }
    : { status: "completed", result: say("Answered") };
  return { taskId, ttlMs: 60_000, pollIntervalMs: 100, ...state };
}
const taskAsking = (questions) => () => {
  const taskId = randomUUID();
  questionsOf.set(taskId, { ...questions });
  return { taskId, resultType: "task", status: "working", ttlMs: 60_000, pollIntervalMs: 100 };
};

export const methodsOfTasks = {
  "tasks/get": ({ taskId }) => describe(taskId),
  "tasks/cancel": () => ({}),
  "tasks/update": ({ taskId, inputResponses }) => {
    for (const key of Object.keys(inputResponses)) delete questionsOf.get(taskId)[key];
    return {};
  },
};

export const toolsOfTasks = {
  greet: (params) => say(`Hello, ${params.arguments.name}!`),
  slow_compute: (params) => setTimeout(params.arguments.seconds * 1000, say(`Computed ${params.arguments.label}`)),
  failing_job: (params) => {
    if (takesTasks(params)) return setTimeout(1000, { ...say("It failed"), isError: true });
    throw {
      code: -32021,
      message: "It needs tasks",
      data: { requiredCapabilities: { extensions: { "io.modelcontextprotocol/tasks": {} } } },
    };
  },
  protocol_error_job: async () => {
    await setTimeout(1000);
    throw { code: -32603, message: "It broke" };
  },
  confirm_delete: taskAsking({ confirm: form("confirm", "boolean") }),
  multi_input: taskAsking({ name: form("name"), confirm: form("confirm", "boolean") }),
  tool_with_task: (params) =>
    params.inputResponses
      ? setTimeout(1000, say(JSON.stringify(params.inputResponses)))
      : asking({ user_name: form("name") })(params),
};
