// A list of named settings, such as guards or webhooks, with a panel that makes, changes and deletes one.
import type { ReactNode } from "react";
import { NOTHING, problemOf, tagOf } from "../api/client.ts";
import { useLoad } from "../api/queries.ts";
import { type Fields, formOf, required, withOwn } from "../forms/builders.tsx";
import { useDraft, useDraftKey } from "../forms/drafts.ts";
import { Form } from "../forms/form.tsx";
import type { Own, Schema } from "../forms/schema.ts";
import { Await } from "./await.tsx";
import { Link } from "./link.tsx";
import { Panel, Split } from "./page.tsx";
import { useParameters } from "./parameters.ts";

export interface Kind<Value, Stored> {
  noun: string;
  name: Schema;
  fields: Fields<Value>;
  /** Shows the fields, where one depends on another. */
  view?: Own["view"];
  blank?: Partial<Value>;
  read: (name: string) => Promise<Stored>;
  valueOf: (stored: Stored) => Value;
  write: (name: string, value: Value, seen?: string) => Promise<Stored>;
  remove: (name: string, seen?: string) => Promise<unknown>;
  /** What follows from deleting one. */
  loss: string;
  /** What the reply to a new one has, and no later reply will. */
  shownOnce?: (stored: Stored) => ReactNode;
  actions?: (name: string) => ReactNode;
}

export function NewButton({ noun }: { noun: string }): ReactNode {
  return (
    <Link className="button primary" with={{ new: "1", open: undefined }}>
      New {noun}
    </Link>
  );
}

export function Collection<Value, Stored>({
  kind,
  children,
}: {
  kind: Kind<Value, Stored>;
  children: ReactNode;
}): ReactNode {
  const { get } = useParameters();
  const open = get("open");
  const panel = get("new") ? <New kind={kind} /> : open && <Existing key={open} kind={kind} name={open} />;
  return <Split panel={panel}>{children}</Split>;
}

function New<Value, Stored>({ kind }: { kind: Kind<Value, Stored> }): ReactNode {
  type Named = Value & { name: string };
  const { set } = useParameters();
  return (
    <Panel title={`New ${kind.noun}`}>
      <Form
        draft={`A new ${kind.noun}`}
        shape={withOwn(formOf<Named>({ name: required(kind.name), ...kind.fields } as Fields<Named>), {
          view: kind.view,
        })}
        stored={kind.blank as Partial<Named>}
        verb="Add"
        submit={({ name, ...value }) => kind.write(name, value as Value, NOTHING)}
        done={`The ${kind.noun} is added`}
        result={kind.shownOnce}
        after={kind.shownOnce ? undefined : () => set({ new: undefined })}
      />
    </Panel>
  );
}

function Existing<Value, Stored>({ kind, name }: { kind: Kind<Value, Stored>; name: string }): ReactNode {
  const { set } = useParameters();
  const loaded = useLoad([kind.noun, name], () => kind.read(name));
  const draft = `The ${kind.noun} ${name}`;
  const hasDraft = useDraft(useDraftKey(draft)) !== undefined;
  const remove = async (): Promise<void> => {
    await kind.remove(name, tagOf(loaded.data));
    set({ open: undefined });
  };
  const form = (stored?: Stored): ReactNode => (
    <Form
      draft={draft}
      shape={withOwn(formOf<Value>(kind.fields), { view: kind.view })}
      stored={stored ? kind.valueOf(stored) : undefined}
      tag={stored ? tagOf(stored) : NOTHING}
      verb="Save"
      submit={(value, seen) => kind.write(name, value, seen)}
      done="Saved"
      removal={
        stored ? { asks: { question: `Delete the ${kind.noun} ${name}?`, detail: kind.loss }, run: remove } : undefined
      }
    >
      {stored && kind.actions?.(name)}
    </Form>
  );
  const isDeleted = problemOf(loaded.error)?.code === "not_found";
  return <Panel title={name}>{isDeleted && hasDraft ? form() : <Await loaded={loaded}>{form}</Await>}</Panel>;
}
