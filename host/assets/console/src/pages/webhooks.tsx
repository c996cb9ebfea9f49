import type { ReactNode } from "react";
import { useApi, useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { checks, type Fields, required, secret, text } from "../forms/builders.tsx";
import { Action, Copy } from "../ui/action.tsx";
import { Await } from "../ui/await.tsx";
import { Collection, type Kind, NewButton } from "../ui/collection.tsx";
import { number, Status, Time } from "../ui/format.tsx";
import { Notice } from "../ui/notice.tsx";
import { Page, Pre } from "../ui/page.tsx";
import { Opener, Table } from "../ui/table.tsx";

const EVENTS: Model<"WebhookEvent">[] = [
  "install.failed",
  "install.recovered",
  "pin.changed",
  "budget.nearly_spent",
  "approval.requested",
];

const WEBHOOK: Fields<Model<"WebhookRequest">> = {
  url: required(text("URL")),
  events: checks("Events", EVENTS, "With none ticked, it gets them all."),
  secret: secret("Signing secret", "Left empty, the host makes one, or keeps the one that it has."),
};

export function Webhooks(): ReactNode {
  const api = useApi();
  const test = async (name: string): Promise<void> => {
    const { delivered, cause } = await api("POST /webhooks/{name}/test", { path: { name } });
    if (!delivered) throw new Error(`The test event was not delivered: ${cause}`);
  };
  const webhooks: Kind<Model<"WebhookRequest">, Model<"Webhook">> = {
    noun: "webhook",
    name: text("Name"),
    fields: WEBHOOK,
    read: (name) => api("GET /webhooks/{name}", { path: { name } }),
    valueOf: ({ url, events }) => ({ url, events }),
    write: (name, body, seen) => api("PUT /webhooks/{name}", { path: { name }, body, seen }),
    remove: (name, seen) => api("DELETE /webhooks/{name}", { path: { name }, seen }),
    loss: "The events that wait for it are dropped.",
    shownOnce: (made) =>
      made.secret && (
        <Notice tone="good">
          <p>The receiver of {made.name} checks signatures with this secret. It is shown only now.</p>
          <Pre>{made.secret}</Pre>
          <Copy text={made.secret} what="the secret" />
        </Notice>
      ),
    actions: (name) => (
      <Action run={() => test(name)} done="The test event was delivered">
        Send a test event
      </Action>
    ),
  };
  return (
    <Page
      title="Webhooks"
      intro="The host tells these URLs when something needs a person."
      actions={<NewButton noun="webhook" />}
    >
      <Collection kind={webhooks}>
        <Await loaded={useGet("GET /webhooks")}>
          {(list) => (
            <Table
              label="Webhooks"
              rows={list.webhooks}
              keyOf={({ name }) => name}
              empty="There are no webhooks."
              columns={[
                {
                  title: "Name",
                  cell: ({ name, lastError }) => (
                    <>
                      <Opener id={name} /> {lastError && <Status word="failing" />}
                      <p className="faint">{lastError}</p>
                    </>
                  ),
                },
                { title: "Last delivery", look: "minor", cell: ({ deliveredAt }) => <Time seconds={deliveredAt} /> },
                { title: "Waiting", look: "number", cell: ({ waiting }) => number(waiting) },
                { title: "Dropped", look: "number", cell: ({ dropped }) => number(dropped) },
              ]}
            />
          )}
        </Await>
      </Collection>
    </Page>
  );
}
