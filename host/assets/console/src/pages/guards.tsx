import type { ReactNode } from "react";
import { tagOf } from "../api/client.ts";
import { memberOf } from "../api/json.ts";
import { useApi, useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import {
  checks,
  type Fields,
  flag,
  formOf,
  group,
  lines,
  list,
  map,
  required,
  text,
  usually,
  whole,
} from "../forms/builders.tsx";
import { Member } from "../forms/field.tsx";
import { Form } from "../forms/form.tsx";
import type { FieldProps } from "../forms/schema.ts";
import { Await } from "../ui/await.tsx";
import { Collection, type Kind, NewButton } from "../ui/collection.tsx";
import { Card, Page } from "../ui/page.tsx";
import { Opener, Table } from "../ui/table.tsx";

const GUARD: Fields<Model<"GuardSetting">> = {
  guard: required(text("Guard that runs", "redact is built in. Any other is a plugin that is written as a guard.")),
  tools: lines("Tools", "In a pattern, * stands for anything. Left empty, it covers all."),
  projects: lines("Projects", "Left empty, it covers all."),
  order: whole("Order", "A lower number runs first."),
  config: map("Config", "setting", {}),
};

const REDACT = group("What it redacts", {
  kinds: checks("Kinds", ["card", "email", "key"], "With none ticked, it takes all three."),
  patterns: list("Patterns", "Pattern", { type: "string" }, "Regular expressions, whose matches are redacted too."),
  arguments: flag("Redact arguments too"),
});

/** The built-in guard's config is known, so it gets fields of its own. */
function GuardFields(props: FieldProps): ReactNode {
  const { properties } = props.schema;
  const schema =
    memberOf(props.value, "guard") === "redact"
      ? { ...props.schema, properties: { ...properties, config: REDACT } }
      : props.schema;
  return Object.keys(properties ?? {}).map((name) => <Member key={name} of={{ ...props, schema }} name={name} />);
}

const RECORDING = formOf<Partial<Model<"Recording">>>({
  tools: lines("Tools to record", "In a pattern, * stands for anything. Left empty, nothing is recorded."),
  arguments: usually(flag("Keep their arguments"), true),
  results: usually(flag("Keep their results"), true),
  days: usually(whole("Days to keep them"), 7),
});

export function Guards(): ReactNode {
  const api = useApi();
  const guards: Kind<Model<"GuardSetting">, Model<"Guard">> = {
    noun: "guard",
    name: text("Name"),
    fields: GUARD,
    view: GuardFields,
    blank: { guard: "redact" },
    read: (name) => api("GET /guards/{name}", { path: { name } }),
    valueOf: ({ name: _, ...setting }) => setting,
    write: (name, body, seen) => api("PUT /guards/{name}", { path: { name }, body, seen }),
    remove: (name, seen) => api("DELETE /guards/{name}", { path: { name }, seen }),
    loss: "The calls that it covers will pass without it.",
  };
  return (
    <Page
      title="Guards and recording"
      intro="A guard sees a call's arguments and results, and passes, changes or refuses them."
      actions={<NewButton noun="guard" />}
    >
      <Collection kind={guards}>
        <Await loaded={useGet("GET /guards")}>
          {(list) => (
            <Table
              label="Guards"
              rows={list.guards}
              keyOf={({ name }) => name}
              empty="There are no guards."
              columns={[
                { title: "Name", cell: ({ name }) => <Opener id={name} /> },
                { title: "Runs", cell: ({ guard }) => guard },
                { title: "Tools", cell: ({ tools }) => tools?.join(", ") ?? "all" },
                { title: "Projects", look: "minor", cell: ({ projects }) => projects?.join(", ") ?? "all" },
              ]}
            />
          )}
        </Await>
        <Card
          title="Recording"
          intro="Recorded arguments and results are sealed. An admin reads them in a call's audit record."
        >
          <Await loaded={useGet("GET /recording")}>
            {(recording) => (
              <Form
                draft="What is recorded"
                shape={RECORDING}
                stored={recording}
                tag={tagOf(recording)}
                verb="Save the recording"
                submit={({ tools = [], ...rest }, seen) => api("PUT /recording", { body: { tools, ...rest }, seen })}
                done="Saved"
              />
            )}
          </Await>
        </Card>
      </Collection>
    </Page>
  );
}
