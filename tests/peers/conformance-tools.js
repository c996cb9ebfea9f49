// The tools that the conformance suite's server scenarios call, without the prefix that toolbay adds.
import { api } from "./gateway.js";

export const text = (value) => ({ type: "text", text: value });
const say = (value) => ({ content: [text(value)] });
export const image = { type: "image", mimeType: "image/png", data: "iVBORw0KGgo=" };
const resource = { type: "resource", resource: { uri: "test://note", mimeType: "text/plain", text: "A note" } };

export const form = (field, type = "string") => ({
  method: "elicitation/create",
  params: {
    message: `Give the ${field}`,
    requestedSchema: { type: "object", properties: { [field]: { type } }, required: [field] },
  },
});
const formOf = (properties) => ({
  method: "elicitation/create",
  params: { message: "Fill it in", requestedSchema: { type: "object", properties } },
});
const titled = ["one", "two"].map((value) => ({ const: value, title: value }));
const choices = ["option1", "option2", "option3"];
const sampling = {
  method: "sampling/createMessage",
  params: { messages: [{ role: "user", content: text("Say something") }], maxTokens: 50 },
};
const roots = { method: "roots/list", params: {} };

/** A tool that asks until each of its questions has an answer. */
export const asking = (inputRequests, requestState) => (params) => {
  const answered = Object.keys(inputRequests).every((name) => params.inputResponses?.[name] instanceof Object);
  return answered && params.requestState === requestState
    ? say(`state-ok ${JSON.stringify(params.inputResponses)}`)
    : { resultType: "input_required", inputRequests, requestState };
};

const capabilities = (params) => params._meta["io.modelcontextprotocol/clientCapabilities"];

/** A tool that switches that name off, and on again the next time. */
function switching(name) {
  let isOn = true;
  return async () => {
    isOn = !isOn;
    await api("PUT", "/activation", { [isOn ? "activate" : "deactivate"]: [name] });
    return say("Changed");
  };
}

export const tools = {
  simple_text: () => say("Plain text"),
  image_content: () => ({ content: [image] }),
  audio_content: () => ({ content: [{ type: "audio", mimeType: "audio/wav", data: "UklGRg==" }] }),
  embedded_resource: () => ({ content: [resource] }),
  multiple_content_types: () => ({ content: [text("Three kinds"), image, resource] }),
  error_handling: () => ({ ...say("It failed, as it should"), isError: true }),
  tool_with_progress: (_, report) => {
    [0, 50, 100].forEach(report);
    return say("Done");
  },
  logging_tool: () => say("Nothing was logged"),
  custom_headers: () => say("The headers agreed"),
  spare: () => say("Only here to be switched"),
  trigger_tool_change: switching("test_spare"),
  trigger_prompt_change: switching("test_spare_prompt"),
  missing_capability: (params) => {
    if (capabilities(params).sampling) return say("The client can sample");
    throw { code: -32021, message: "Sampling is needed", data: { requiredCapabilities: { sampling: {} } } };
  },
  elicitation: asking({ user: form("username") }),
  elicitation_sep1034_defaults: asking({
    defaults: formOf({
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    }),
  }),
  elicitation_sep1330_enums: asking({
    enums: formOf({
      untitledSingle: { type: "string", enum: choices },
      titledSingle: { type: "string", oneOf: titled },
      legacyEnum: { type: "string", enum: choices, enumNames: choices },
      untitledMulti: { type: "array", items: { type: "string", enum: choices } },
      titledMulti: { type: "array", items: { anyOf: titled } },
    }),
  }),
  streaming_elicitation: asking({ user_name: form("name") }),
  input_required_result_elicitation: asking({ user_name: form("name") }),
  input_required_result_sampling: asking({ capital_question: sampling }),
  input_required_result_list_roots: asking({ client_roots: roots }),
  input_required_result_request_state: asking({ confirm: form("ok", "boolean") }, "kept"),
  input_required_result_tampered_state: asking({ confirm: form("ok", "boolean") }, "unsigned"),
  input_required_result_multiple_inputs: asking(
    { user_name: form("name"), greeting: sampling, client_roots: roots },
    "several",
  ),
  input_required_result_multi_round: (params) =>
    params.requestState
      ? asking({ step2: form("color") }, "two")(params)
      : asking({ step1: form("name") }, "one")(params),
  input_required_result_capabilities: (params) =>
    asking(capabilities(params).elicitation ? { user_name: form("name") } : { greeting: sampling })(params),
  schema_2020_12_tool: () => say("Only here to be listed"),
};

export const schemas = {
  custom_headers: { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } },
  schema_2020_12_tool: JSON.parse(`{
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": { "address": { "$anchor": "addressDef", "type": "object" } },
    "properties": { "address": { "$ref": "#/$defs/address" }, "phone": {}, "email": {} },
    "allOf": [{ "anyOf": [{ "required": ["phone"] }, { "required": ["email"] }] }],
    "if": { "required": ["address"] },
    "then": { "required": ["phone"] },
    "else": { "required": ["email"] },
    "additionalProperties": false
  }`),
};
