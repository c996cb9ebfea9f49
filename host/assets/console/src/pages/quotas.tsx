// What the operator sets for an org.
import type { ReactNode } from "react";
import { useApi, useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { useMe, useOtherOrg } from "../app/caller.ts";
import { choice, formOf, required, text, whole } from "../forms/builders.tsx";
import { Form } from "../forms/form.tsx";
import { Action } from "../ui/action.tsx";
import { Await } from "../ui/await.tsx";
import { Meter } from "../ui/chart.tsx";
import { bytes, number } from "../ui/format.tsx";
import { Card } from "../ui/page.tsx";
import { Table } from "../ui/table.tsx";

const TITLES: Record<Model<"Quota">, string> = {
  installs: "Installs",
  skills: "Skills",
  tools: "Tools",
  activations: "Names that are on",
  keys: "Keys",
  credentials: "People's credentials",
  codeBytes: "Code",
  toolBytes: "Tools' definitions",
  stateBytes: "Plugins' state",
};

const QUOTA = formOf<{ name: string; limit?: number }>({
  name: required(choice("Quota", Object.keys(TITLES))),
  limit: whole("New limit", "Left empty, it goes back to the host's default."),
});

const ORIGIN = formOf<{ origin: string }>({
  origin: required(text("Private origin", "Such as http://127.0.0.1:7710.")),
});

export function Quotas(): ReactNode {
  const api = useApi();
  const { isOperator } = useMe();
  const query = { org: useOtherOrg() };
  const use = ({ name, used, limit }: Model<"QuotaRow">): ReactNode => {
    const amount = name.endsWith("Bytes") ? bytes : number;
    return (
      <div className="row">
        <Meter label={TITLES[name]} used={used} limit={limit} />
        {amount(used)} of {amount(limit)}
      </div>
    );
  };
  return (
    <Card title="Quotas" intro="The operator sets how much an org may store.">
      <Await loaded={useGet("GET /quotas", { query })}>
        {({ quotas }) => (
          <Table
            label="Quotas"
            rows={quotas}
            keyOf={({ name }) => name}
            empty=""
            columns={[
              { title: "Of", cell: ({ name }) => TITLES[name] },
              { title: "Used", cell: use },
              {
                title: "Limit",
                look: "minor",
                cell: ({ isDefault }) => (isDefault ? "the host's default" : "set for this org"),
              },
            ]}
          />
        )}
      </Await>
      {isOperator && (
        <Form
          shape={QUOTA}
          verb="Set the quota"
          submit={({ name, limit = null }) => api("PATCH /quotas", { query, body: { [name]: limit } })}
          done="Saved"
        />
      )}
    </Card>
  );
}

export function PrivateOrigins(): ReactNode {
  const api = useApi();
  const { isOperator } = useMe();
  const query = { org: useOtherOrg() };
  const change = (body: Model<"OriginChanges">): Promise<unknown> => api("PATCH /private-origins", { query, body });
  const close = (origin: string): ReactNode => (
    <Action
      look="danger"
      label={`Close ${origin}`}
      asks={{ question: `Close ${origin} to this org?` }}
      run={() => change({ close: [origin] })}
      done="Closed"
    >
      Close
    </Action>
  );
  return (
    <Card
      title="Private origins"
      intro="An org reaches only public addresses, unless the operator opens a private origin to it."
    >
      <Await loaded={useGet("GET /private-origins", { query })}>
        {({ origins }) => (
          <Table
            label="Private origins"
            rows={origins}
            keyOf={(origin) => origin}
            empty="None is open."
            columns={[
              { title: "Origin", cell: (origin) => origin },
              isOperator && { title: "Change", look: "tight", cell: close },
            ]}
          />
        )}
      </Await>
      {isOperator && (
        <Form shape={ORIGIN} verb="Open the origin" submit={({ origin }) => change({ open: [origin] })} done="Opened" />
      )}
    </Card>
  );
}
