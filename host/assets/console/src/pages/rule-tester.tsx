import type { ReactNode } from "react";
import { useApi } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { choice, folded, formOf, group, lines, map, required, text } from "../forms/builders.tsx";
import { Form } from "../forms/form.tsx";
import { Status } from "../ui/format.tsx";
import { HostText, Notice } from "../ui/notice.tsx";
import { Card } from "../ui/page.tsx";
import { Opener, Table } from "../ui/table.tsx";

const CALL = formOf<Model<"ExplainRequest">>({
  name: required(text("Tool")),
  arguments: map("Arguments", "argument", {}),
  as: folded(
    group<Model<"Persona">>("As somebody else", {
      user: text("As the user"),
      groups: lines("In the groups"),
      role: choice<Model<"Role">>("In the role", ["member", "admin", "superadmin"]),
      key: text("Or as the key with this id"),
    }),
  ),
  via: text("Through the install", "For a call that a plugin or an agent makes."),
});

const DECISIONS = {
  allow: { tone: "good", text: "The rules allow this call." },
  approve: { tone: "warn", text: "This call would wait for approval." },
  deny: { tone: "bad", text: "The rules deny this call." },
} as const;

export function RuleTester(): ReactNode {
  const api = useApi();
  return (
    <Card title="Test a call" intro="It is judged by the saved rules, in this project. Nothing runs.">
      <Form
        draft="The call to test"
        isScratch
        shape={CALL}
        verb="Explain"
        submit={(body) => api("POST /rules/explain", { body })}
        result={(explanation) => <Explanation {...explanation} />}
      />
    </Card>
  );
}

function Explanation({ decision, rules, activated, outsideKey }: Model<"Explanation">): ReactNode {
  const part = ({ holds, enforce, effect, error }: Model<"ExplainedRule">): ReactNode => (
    <>
      {!holds
        ? "It does not hold."
        : !enforce
          ? "It is not enforced."
          : effect === decision
            ? "It decides."
            : "A stricter rule beats it."}{" "}
      {error && (
        <>
          Its condition failed: <HostText>{error}</HostText>
        </>
      )}
    </>
  );
  return (
    <>
      <Notice tone={DECISIONS[decision].tone}>
        <strong>{DECISIONS[decision].text}</strong>
        {outsideKey && <p>The key's own list of tools forbids it.</p>}
        {!activated && <p>The tool is off in this project, so it cannot be called either way.</p>}
      </Notice>
      <Table
        label="Rules that cover it"
        rows={rules}
        keyOf={({ name }) => `matched ${name}`}
        empty="No rule covers it, so the default decides."
        columns={[
          { title: "Rule", cell: ({ name }) => <Opener id={name} /> },
          { title: "Effect", cell: ({ effect }) => <Status word={effect} /> },
          { title: "Its part", cell: part },
          { title: "Reason", cell: ({ reason }) => reason },
        ]}
      />
    </>
  );
}
