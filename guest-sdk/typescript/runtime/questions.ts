// `ctx.ask`.
import type { Answer, Question } from "../sdk/toolbay.ts";
import { fromJson, toJson } from "./json.ts";
import { native } from "./native.ts";
import { type Failure, listen } from "./operations.ts";
import { jsonSchemaOf, standardOf, valueOrThrow } from "./schemas.ts";

export async function ask({ message, form, url }: Question): Promise<Answer> {
  if (typeof message !== "string" || (form === undefined) === (url === undefined))
    throw new TypeError("`ask` takes a `message`, and either a `form` or a `url`");
  // Made now, so that its stack shows the line that asked.
  const error = new Error();
  const params =
    url === undefined ? { message, requestedSchema: jsonSchemaOf(form, "input") } : { mode: "url", message, url };
  const answers = await new Promise<string>((resolve, reject) => {
    listen(native.startQuestions(toJson({ only: { method: "elicitation/create", params } })), {
      keepsCallOpen: true,
      done: (text = "{}") => resolve(text),
      failed: ({ message, code }: Failure) => reject(Object.assign(error, { message, code })),
    });
  });
  const answer = fromJson<{ only: Answer }>(answers).only;
  const validator = standardOf(form);
  if (answer.action !== "accept" || !validator) return answer;
  return { action: "accept", content: valueOrThrow(await validator.validate(answer.content), "invalid_answer") };
}
