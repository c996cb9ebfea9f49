// A list of named settings, such as guards or webhooks, with a panel that makes, changes and deletes one.
import type { ReactNode } from "react";
import { NOTHING, tagOf } from "../api/client.ts";
import { useLoad } from "../api/queries.ts";
import { type Fields, formOf, required, withOwn } from "../forms/builders.tsx";
import { Form } from "../forms/form.tsx";
import type { Own, Schema } from "../forms/schema.ts";
import { Action } from "./action.tsx";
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
  const remove = async (): Promise<void> => {
    await kind.remove(name, tagOf(loaded.data));
    set({ open: undefined });
  };
  return (
    <Panel title={name}>
      <Await loaded={loaded}>
        {(stored) => (
          <Form
            draft={`The ${kind.noun} ${name}`}
            shape={withOwn(formOf<Value>(kind.fields), { view: kind.view })}
            stored={kind.valueOf(stored)}
            tag={tagOf(stored)}
            verb="Save"
            submit={(value, seen) => kind.write(name, value, seen)}
            done="Saved"
          >
            {kind.actions?.(name)}
            <Action
              look="danger"
              asks={{ question: `Delete the ${kind.noun} ${name}?`, detail: kind.loss }}
              run={remove}
              done="Deleted"
            >
              Delete
            </Action>
          </Form>
        )}
      </Await>
    </Panel>
  );
}
