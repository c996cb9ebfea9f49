import type { ReactNode } from "react";
import { tagOf } from "../../api/client.ts";
import { useApi } from "../../api/queries.ts";
import { formOf, required, secret, text } from "../../forms/builders.tsx";
import { Form } from "../../forms/form.tsx";
import { Action } from "../../ui/action.tsx";
import { confirm } from "../../ui/confirm.tsx";
import { Status } from "../../ui/format.tsx";
import { Card } from "../../ui/page.tsx";
import { Table } from "../../ui/table.tsx";
import type { TabProps } from "./page.tsx";
import { SignIn } from "./sign-in.tsx";

const SECRET = formOf<{ name: string; value: string }>({
  name: required(text("Name of the secret")),
  value: required(secret("The org's new value", "It is never shown again.")),
});

export function Secrets({ install, path }: TabProps): ReactNode {
  const api = useApi();
  const stored = install.secretNames ?? [];
  const names = [...new Set([...stored, ...install.credentialNames])];
  const change = (name: string, value: string | null): Promise<unknown> =>
    api("PATCH /installs/{source}/{name}", { path, body: { secrets: { [name]: value } }, seen: tagOf(install) });
  const store = async ({ name, value }: { name: string; value: string }): Promise<void> => {
    if (stored.includes(name))
      await confirm({
        question: `Replace the org's secret "${name}"?`,
        verb: "Replace",
        detail: "The old value is destroyed, and every agent goes on with the new one.",
      });
    await change(name, value);
  };
  const remove = (name: string): ReactNode => (
    <Action
      look="danger"
      label={`Delete ${name}`}
      asks={{ question: `Destroy the org's secret "${name}"?` }}
      run={() => change(name, null)}
      done="Deleted"
    >
      Delete
    </Action>
  );
  return (
    <>
      <Card title="The org's secrets" intro="Every agent and person who has no account of their own calls with these.">
        <Table
          label="Secrets"
          rows={names}
          keyOf={(name) => name}
          empty="It has none."
          columns={[
            { title: "Name", cell: (name) => name },
            { title: "Value", cell: (name) => <Status word={stored.includes(name) ? "stored" : "not set"} /> },
            { title: "Change", look: "tight", cell: (name) => stored.includes(name) && remove(name) },
          ]}
        />
        <Form
          shape={SECRET}
          stored={{ name: names[0] }}
          verb="Store for the org"
          submit={store}
          done="The org's secret is stored"
        />
      </Card>
      {(install.takesSignIn || install.hasOrgSignIn) && (
        <Card
          title="The org's sign-in"
          intro="Where the service has OAuth, one account can serve everybody in place of a secret."
        >
          <div className="row">
            <Status word={install.hasOrgSignIn ? "connected" : "not connected"} />
            {install.hasOrgSignIn && (
              <Action
                look="danger"
                asks={{ question: "End the org's sign-in?" }}
                run={() => api("DELETE /installs/{source}/{name}/credential", { path, query: { org: true } })}
                done="Ended"
              >
                End the sign-in
              </Action>
            )}
          </div>
          <SignIn install={install} path={path} isForOrg />
        </Card>
      )}
    </>
  );
}
