import type { ReactNode } from "react";
import { tagOf } from "../api/client.ts";
import { useApi, useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import {
  checks,
  choice,
  code,
  flag,
  folded,
  formOf,
  group,
  lines,
  required,
  text,
  usually,
} from "../forms/builders.tsx";
import { Form } from "../forms/form.tsx";
import type { Schema } from "../forms/schema.ts";
import { Switch } from "../ui/action.tsx";
import { Await } from "../ui/await.tsx";
import { NewButton } from "../ui/collection.tsx";
import { confirm } from "../ui/confirm.tsx";
import { Filters, matchesWords, TextFilter } from "../ui/filters.tsx";
import { Status } from "../ui/format.tsx";
import { Page, Panel, Split } from "../ui/page.tsx";
import { useParameters } from "../ui/parameters.ts";
import { Opener, Table } from "../ui/table.tsx";
import { RuleTester } from "./rule-tester.tsx";

type Rule = Model<"AccessRule">;

function people(title: string, hint: string): Schema {
  const fields = {
    users: lines("Users"),
    groups: lines("Groups"),
    keys: lines("Ids of keys"),
    roles: checks<Model<"Role">>("Roles", ["member", "admin", "superadmin"]),
  };
  return folded(group<Model<"Who">>(title, fields, hint));
}

const RULE = formOf<Rule>({
  name: required(text("Name", "Refusals and audit records give it.")),
  effect: required(
    choice<Model<"RuleEffect">>("Effect", ["allow", "approve", "deny"], "With approve, the call waits for a person."),
  ),
  tools: lines("Tools", "In a pattern, * stands for anything. Left empty, it covers all."),
  projects: lines("Projects", "Left empty, it covers all."),
  who: people("Who it is about", "With none of these, it is about everybody."),
  when: code("Condition", "text", "In CEL, such as args.amount > 500. It can read args, tool, caller, via and now."),
  approvers: people("Approvers", "With none of these, they are the org's admins."),
  reason: text("Reason", "What the caller is told."),
  enforce: usually(
    flag("Enforce it", "Otherwise it decides nothing, and the audit log notes what it would have done."),
    true,
  ),
});

function coverOf({ tools, projects, who, when }: Rule): string {
  const callers = Object.values(who ?? {}).flat();
  return [
    tools?.join(", ") ?? "every tool",
    projects && `in ${projects.join(", ")}`,
    who && `for ${callers.join(", ")}`,
    when && `when ${when}`,
  ]
    .filter(Boolean)
    .join(" ");
}

export function Rules(): ReactNode {
  const api = useApi();
  const { get } = useParameters();
  const open = get("open");
  const setDefault = async (set: Model<"Rules">, denies: boolean): Promise<void> => {
    await confirm({
      question: `${denies ? "Deny" : "Allow"} every call that no rule covers?`,
      verb: denies ? "Deny them" : "Allow them",
      isDangerous: true,
    });
    await api("PUT /rules", { body: { rules: set.rules, default: denies ? "deny" : "allow" }, seen: tagOf(set) });
  };
  return (
    <Page
      title="Rules"
      intro="A deny beats an approve, which beats an allow. The order of the rules does not matter."
      actions={<NewButton noun="rule" />}
    >
      <Await loaded={useGet("GET /rules")}>
        {(set) => (
          <Split
            panel={get("new") ? <RuleEditor set={set} /> : open && <RuleEditor key={open} set={set} name={open} />}
          >
            <Filters>
              <TextFilter name="q" label="Search rules" isWide />
              <Switch
                showsLabel
                label="Deny what no rule covers"
                isOn={set.default === "deny"}
                set={(denies) => setDefault(set, denies)}
              />
            </Filters>
            <Table
              label="Rules"
              rows={set.rules.filter((rule) => matchesWords(get("q"), rule.name, coverOf(rule)))}
              keyOf={({ name }) => name}
              empty={set.rules.length > 0 ? "No rule matches." : "There are no rules."}
              columns={[
                {
                  title: "Rule",
                  cell: (rule) => (
                    <>
                      <Opener id={rule.name} />
                      <p className="faint clamped">{coverOf(rule)}</p>
                    </>
                  ),
                },
                {
                  title: "Effect",
                  cell: ({ effect, enforce }) => (
                    <>
                      <Status word={effect} /> {enforce === false && <Status word="not enforced" />}
                    </>
                  ),
                },
              ]}
            />
            <RuleTester />
          </Split>
        )}
      </Await>
    </Page>
  );
}

/** Without a name, it makes a new rule. The other rules are written back as they were read. */
function RuleEditor({ set, name }: { set: Model<"Rules">; name?: string }): ReactNode {
  const api = useApi();
  const parameters = useParameters();
  const stored = set.rules.find((rule) => rule.name === name);
  const write = (rules: Rule[], seen = tagOf(set)): Promise<unknown> =>
    api("PUT /rules", { body: { default: set.default, rules }, seen });
  const save = (rule: Rule, seen?: string): Promise<unknown> =>
    write(stored ? set.rules.map((other) => (other === stored ? rule : other)) : [...set.rules, rule], seen);
  const close = (): void => parameters.set({ open: undefined, new: undefined });
  const remove = async (): Promise<void> => {
    await write(set.rules.filter((other) => other !== stored));
    close();
  };
  return (
    <Panel title={name ?? "New rule"} intro={name && !stored && "There is no rule of this name now."}>
      <Form
        draft={name ? `The rule ${name}` : "A new rule"}
        shape={RULE}
        stored={stored}
        tag={name && tagOf(set)}
        verb="Save"
        submit={save}
        done="Saved"
        after={close}
        removal={stored && { asks: { question: `Delete the rule ${name}?` }, run: remove }}
      />
    </Panel>
  );
}
