// The prompts and resources that the conformance suite's server scenarios ask for.
import { asking, form, image, text } from "./conformance-tools.js";

const says = (...blocks) => ({ messages: blocks.map((content) => ({ role: "user", content })) });
const embedded = (uri) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "A note" } });

const prompts = {
  spare_prompt: { get: () => says(text("Only here to be switched")) },
  simple_prompt: { get: () => says(text("A prompt")) },
  prompt_with_arguments: {
    takes: ["arg1", "arg2"],
    get: (params) => says(text(Object.values(params.arguments).join(" and "))),
  },
  prompt_with_embedded_resource: {
    takes: ["resourceUri"],
    get: (params) => says(embedded(params.arguments.resourceUri)),
  },
  prompt_with_image: { get: () => says(image, text("Describe it")) },
  input_required_result_prompt: {
    get: (params) =>
      params.inputResponses ? says(text("In that context")) : asking({ user_context: form("context") })(params),
  },
};
const resources = {
  "test://static-text": { mimeType: "text/plain", text: "Plain text" },
  "test://static-binary": { mimeType: image.mimeType, blob: image.data },
};

export const methodsOfItems = {
  "prompts/list": () => ({
    prompts: Object.entries(prompts).map(([name, { takes = [] }]) => ({
      name,
      description: name,
      arguments: takes.map((name) => ({ name, required: true })),
    })),
  }),
  "prompts/get": (params) => prompts[params.name].get(params),
  "completion/complete": () => ({ completion: { values: ["paris"] } }),
  "resources/list": () => ({
    resources: Object.keys(resources).map((uri) => ({ uri, name: uri.slice("test://".length), description: uri })),
  }),
  "resources/templates/list": () => ({
    resourceTemplates: [{ name: "data", uriTemplate: "test://template/{id}/data" }],
  }),
  "resources/read": ({ uri }) => ({
    contents: [{ uri, ...(resources[uri] ?? { mimeType: "text/plain", text: `The data at ${uri}` }) }],
  }),
};
