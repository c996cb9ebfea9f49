import type { ReactNode } from "react";
import { useApi, useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { useMe, useOtherOrg } from "../app/caller.ts";
import { choice, type Fields, formOf, required, text, usually } from "../forms/builders.tsx";
import { Form } from "../forms/form.tsx";
import { Await } from "../ui/await.tsx";
import { Collection, type Kind, NewButton } from "../ui/collection.tsx";
import { confirm } from "../ui/confirm.tsx";
import { ChoiceFilter, Filters } from "../ui/filters.tsx";
import { Status, Time } from "../ui/format.tsx";
import { Link } from "../ui/link.tsx";
import { Card, Facts, Page } from "../ui/page.tsx";
import { useParameters } from "../ui/parameters.ts";
import { Opener, Pager, Table } from "../ui/table.tsx";

const STATES: Model<"PaymentState">[] = [
  "reserved",
  "settling",
  "pending",
  "running",
  "unspent",
  "settled",
  "refund_due",
  "refunded",
  "failed",
  "void",
];
const UNRESOLVED: Model<"PaymentState">[] = ["pending", "unspent", "refund_due"];

const PRICE: Fields<Model<"Price">> = {
  amount: required(text("Amount", "For each call, such as 0.05.")),
  currency: usually(choice("Currency", ["USD"]), "USD"),
  recipient: required(text("Recipient", "The address that is paid.")),
  settle: usually(choice<Model<"Settle">>("Settled", ["upfront", "on-success"]), "upfront"),
};

const RESOLUTION = formOf<Model<"Resolution">>({
  outcome: required(choice<Model<"Finding">>("What you found on the chain", ["settled", "failed", "refunded"])),
  transaction: text("Transaction"),
});

export function Payments(): ReactNode {
  const api = useApi();
  const prices: Kind<Model<"Price">, Model<"Price">> = {
    noun: "price",
    name: text("Tool"),
    fields: PRICE,
    read: (tool) => api("GET /prices/{tool}", { path: { tool } }),
    valueOf: (price) => price,
    write: (tool, body, seen) => api("PUT /prices/{tool}", { path: { tool }, body, seen }),
    remove: (tool, seen) => api("DELETE /prices/{tool}", { path: { tool }, seen }),
    loss: "The tool becomes free.",
  };
  return (
    <Page
      title="Prices and payments"
      intro="A caller pays a tool's price on the spot, over x402."
      actions={<NewButton noun="price" />}
    >
      <Collection kind={prices}>
        <Await loaded={useGet("GET /prices")}>
          {(list) => (
            <Table
              label="Prices"
              rows={Object.entries(list.prices)}
              keyOf={([tool]) => tool}
              empty="No tool has a price."
              columns={[
                { title: "Tool", cell: ([tool]) => <Opener id={tool} /> },
                { title: "Price", look: "number", cell: ([, { amount, currency }]) => `${amount} ${currency}` },
                { title: "Settled", cell: ([, { settle }]) => settle },
                { title: "Recipient", look: "minor", cell: ([, { recipient }]) => <code>{recipient}</code> },
              ]}
            />
          )}
        </Await>
        <PaymentList />
      </Collection>
    </Page>
  );
}

export function PaymentList(): ReactNode {
  const { get } = useParameters();
  const query = { org: useOtherOrg(), state: get("state") as Model<"PaymentState">, cursor: get("cursor") };
  return (
    <Card title="Payments">
      <Filters>
        <ChoiceFilter name="state" label="State" otherwise="any" choices={STATES} />
      </Filters>
      <Await loaded={useGet("GET /payments", { query })}>
        {({ payments, nextCursor }) => {
          const open = payments.find(({ id }) => id === get("payment"));
          return (
            <>
              {open && <Payment key={open.id} payment={open} />}
              <Table
                label="Payments"
                rows={payments}
                keyOf={({ id }) => id}
                empty="There are no such payments."
                columns={[
                  {
                    title: "For",
                    cell: ({ id, tool }) => (
                      <Link className="name" with={{ payment: id }}>
                        {tool}
                      </Link>
                    ),
                  },
                  { title: "Amount", look: "number", cell: ({ amount, currency }) => `${amount} ${currency}` },
                  { title: "State", cell: ({ state }) => <Status word={state} /> },
                  { title: "By", look: "minor", cell: ({ actor, org }) => `${actor} in ${org}` },
                  { title: "Made", look: "minor", cell: ({ createdAt }) => <Time seconds={createdAt} /> },
                ]}
              />
              <Pager next={nextCursor} />
            </>
          );
        }}
      </Await>
    </Card>
  );
}

function Payment({ payment }: { payment: Model<"Payment"> }): ReactNode {
  const api = useApi();
  const { isOperator } = useMe();
  const resolve = async (body: Model<"Resolution">): Promise<void> => {
    await confirm({
      question: `Record this payment as ${body.outcome}?`,
      verb: "Record",
      detail: "This cannot be undone.",
    });
    await api("POST /payments/{id}/resolve", { path: { id: payment.id }, body });
  };
  return (
    <section className="result" aria-label="Payment" ref={(section) => section?.scrollIntoView({ block: "nearest" })}>
      <Facts
        of={{
          State: <Status word={payment.state} />,
          Reason: payment.reason,
          Id: payment.id,
          Payer: payment.payer,
          Recipient: payment.recipient,
          Asset: `${payment.units} units of ${payment.asset}, on ${payment.network}`,
          Nonce: payment.nonce,
          Transaction: payment.transaction,
          Refund: payment.refundTransaction,
        }}
      />
      {isOperator && UNRESOLVED.includes(payment.state) && (
        <Form shape={RESOLUTION} verb="Resolve" submit={resolve} done="Resolved" />
      )}
    </section>
  );
}
