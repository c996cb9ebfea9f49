// Tries a tool, through a form that is made from its schema.
import { type ReactNode, useMemo, useState } from "react";
import { headerOf } from "../api/client.ts";
import { memberOf } from "../api/json.ts";
import { useApi } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { withOwn } from "../forms/builders.tsx";
import { JsonInput } from "../forms/code-input.tsx";
import { Form } from "../forms/form.tsx";
import type { Schema } from "../forms/schema.ts";
import { Link } from "../ui/link.tsx";
import { Notice } from "../ui/notice.tsx";
import { Result } from "../ui/result.tsx";
import { CAPABILITIES, Questions } from "./questions.tsx";

export type Round = Pick<Model<"CallRequest">, "clientCapabilities" | "inputResponses" | "requestState">;

/** A request that has been answered, and the way to repeat it with answers to its questions. */
export interface Exchange {
  reply: Model<"CallResult">;
  send: (round: Round) => Promise<Model<"CallResult">>;
}

export async function begin(send: Exchange["send"]): Promise<Exchange> {
  return { reply: await send({ clientCapabilities: CAPABILITIES }), send };
}

export function Outcome({ exchange }: { exchange: Exchange }): ReactNode {
  const [reply, setReply] = useState(exchange.reply);
  const requestState = memberOf(reply.result, "requestState");
  if (memberOf(reply.result, "resultType") !== "input_required" || typeof requestState !== "string") {
    return <Result result={reply.result} isError={headerOf(reply, "tool-error") !== undefined} />;
  }
  return (
    <Questions
      key={requestState}
      asked={memberOf(reply.result, "inputRequests")}
      answer={async (inputResponses) =>
        setReply(await exchange.send({ clientCapabilities: CAPABILITIES, requestState, inputResponses }))
      }
    />
  );
}

export function ToolTrial({ name, schema }: { name: string; schema?: Schema }): ReactNode {
  const api = useApi();
  const [isRaw, setRaw] = useState(false);
  const [isTask, setTask] = useState(false);
  const shape = useMemo(
    () => (isRaw ? withOwn({ type: "object", ...schema }, { view: JsonInput }) : { type: "object", ...schema }),
    [schema, isRaw],
  );

  const submit = async (given: unknown): Promise<ReactNode> => {
    const call = { name, arguments: given };
    if (!isTask)
      return <Outcome exchange={await begin((round) => api("POST /call", { body: { ...call, ...round } }))} />;
    const { id } = await api("POST /tasks", { body: { ...call, clientCapabilities: CAPABILITIES } });
    return (
      <Notice>
        It has begun.{" "}
        <Link to="/tasks" with={{ open: id }}>
          Follow the task
        </Link>
        .
      </Notice>
    );
  };
  return (
    <Form draft={`Arguments of ${name}`} isScratch shape={shape} verb="Call" submit={submit} result={(shown) => shown}>
      <label className="check">
        <input type="checkbox" checked={isRaw} onChange={({ target }) => setRaw(target.checked)} />
        As JSON
      </label>
      <label className="check">
        <input type="checkbox" checked={isTask} onChange={({ target }) => setTask(target.checked)} />
        As a task
      </label>
    </Form>
  );
}
