// What a running call asks its caller.
import { type ReactNode, useState } from "react";
import { isObject, type JsonObject, memberOf } from "../api/json.ts";
import { Form } from "../forms/form.tsx";
import type { Schema } from "../forms/schema.ts";
import { Action } from "../ui/action.tsx";
import { OutsideLink } from "../ui/link.tsx";

export const CAPABILITIES = { elicitation: { form: {}, url: {} } };

const NO_FIELDS: Schema = { type: "object", properties: {} };

interface Props {
  /** MCP's `inputRequests`. */
  asked: unknown;
  answer: (answers: JsonObject) => Promise<unknown>;
}

/** They are put one at a time, and answered together. */
export function Questions({ asked, answer }: Props): ReactNode {
  const [answers, setAnswers] = useState<JsonObject>({});
  const [next, ...later] = Object.entries(isObject(asked) ? asked : {}).filter(([key]) => !Object.hasOwn(answers, key));
  if (!next) return <Action run={() => answer(answers)}>Go on with the call</Action>;

  const [key, question] = next;
  const [message, url, schema] = ["message", "url", "requestedSchema"].map((name) =>
    memberOf(memberOf(question, "params"), name),
  );
  const give = async (own: JsonObject): Promise<unknown> => {
    const all = { ...answers, [key]: own };
    return later.length > 0 ? setAnswers(all) : answer(all);
  };
  return (
    <section className="result" aria-label="Question">
      <p className="verdict">The tool asks</p>
      <p className="prose">{`${message ?? ""}`}</p>
      {typeof url === "string" && <OutsideLink url={url}>{url}</OutsideLink>}
      <Form
        key={key}
        shape={isObject(schema) ? schema : NO_FIELDS}
        verb="Answer"
        submit={(content) => give({ action: "accept", content: schema ? content : undefined })}
      >
        <Action run={() => give({ action: "decline" })}>Decline</Action>
      </Form>
    </section>
  );
}
