import { type ReactNode, useState } from "react";
import { tagOf } from "../api/client.ts";
import { useApi, useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { flag, formOf, map, prose, required, secret, text } from "../forms/builders.tsx";
import { Form } from "../forms/form.tsx";
import { Action } from "../ui/action.tsx";
import { Await } from "../ui/await.tsx";
import { Collection, type Kind, NewButton } from "../ui/collection.tsx";
import { installPath, Link } from "../ui/link.tsx";
import { HostText, Notice } from "../ui/notice.tsx";
import { Card, Facts, Page } from "../ui/page.tsx";
import { Opener, Table } from "../ui/table.tsx";

const TRUST = formOf<Partial<Model<"Trust">>>({
  keys: map("Public keys", "key", prose(""), "Each in PEM, as cosign writes it."),
  requireSigned: flag("Install only code that one of these keys has signed"),
});

export function Packages(): ReactNode {
  const api = useApi();
  const logins: Kind<Model<"LoginRequest">, Model<"RegistryLogin">> = {
    noun: "registry login",
    name: text("Registry", "Its host, such as registry.example."),
    fields: {
      username: required(text("User name")),
      password: secret("Password or token", "Left empty, the stored one stays."),
    },
    read: (registry) => api("GET /registries/{registry}", { path: { registry } }),
    valueOf: ({ username }) => ({ username }),
    write: (registry, body, seen) => api("PUT /registries/{registry}", { path: { registry }, body, seen }),
    remove: (registry, seen) => api("DELETE /registries/{registry}", { path: { registry }, seen }),
    loss: "What was pulled from it runs on.",
  };
  return (
    <Page
      title="Packages"
      intro="Plugins and sources can be pulled from OCI registries, and checked against the keys that you trust."
    >
      <Collection kind={logins}>
        <Outdated />
        <Card title="Registry logins" actions={<NewButton noun={logins.noun} />}>
          <Await loaded={useGet("GET /registries")}>
            {({ registries }) => (
              <Table
                label="Registry logins"
                rows={registries}
                keyOf={({ registry }) => registry}
                empty="There are none, so only public packages can be pulled."
                columns={[
                  { title: "Registry", cell: ({ registry }) => <Opener id={registry} /> },
                  { title: "User name", cell: ({ username }) => username },
                ]}
              />
            )}
          </Await>
        </Card>
        <Trust />
      </Collection>
    </Page>
  );
}

/** It asks every registry, so it waits to be asked itself. */
function Outdated(): ReactNode {
  const api = useApi();
  const [found, setFound] = useState<Model<"Outdated">[]>();
  const link = ({ source, name }: Model<"Outdated">): ReactNode =>
    name ? (
      <Link to={installPath({ source, name }, "versions")}>
        {source}/{name}
      </Link>
    ) : (
      <Link to="/sources" with={{ open: source }}>
        The source {source}
      </Link>
    );
  return (
    <Card
      title="Newer versions"
      actions={
        <Action run={async () => setFound((await api("GET /installs/outdated")).outdated)}>
          Look for newer versions
        </Action>
      }
    >
      {found && (
        <Table
          label="Outdated packages"
          rows={found}
          keyOf={({ source, name }) => `${source}/${name}`}
          empty="Every package is at its newest version."
          columns={[
            { title: "Installed as", cell: link },
            { title: "Package", look: "minor", cell: ({ oci }) => oci },
            {
              title: "Newer",
              cell: ({ newer, movedTo, error }) =>
                error ? <HostText>{error}</HostText> : newer.join(", ") || `Its tag has moved to ${movedTo}`,
            },
          ]}
        />
      )}
    </Card>
  );
}

function Trust(): ReactNode {
  const api = useApi();
  return (
    <Card title="Trusted signers">
      <Await loaded={useGet("GET /trust")}>
        {(trust) => (
          <>
            {trust.operatorRequiresSigned && (
              <Notice>This host installs only code that its operator's keys have signed.</Notice>
            )}
            {trust.unsigned.length > 0 && (
              <Notice tone="warn">These run on, and would now be refused: {trust.unsigned.join(", ")}.</Notice>
            )}
            <Facts of={{ ...trust.fingerprints, "The operator's keys": trust.operatorFingerprints.join(", ") }} />
            <Form
              draft="The trusted signers"
              shape={TRUST}
              stored={{
                keys: Object.keys(trust.keys).length > 0 ? trust.keys : undefined,
                requireSigned: trust.requireSigned || undefined,
              }}
              tag={tagOf(trust)}
              verb="Save the signers"
              submit={({ keys = {}, requireSigned = false }, seen) =>
                api("PUT /trust", { body: { keys, requireSigned }, seen })
              }
              done="Saved"
            />
          </>
        )}
      </Await>
    </Card>
  );
}
