import type { ComponentType, ReactNode } from "react";
import { useParams } from "react-router";
import { useApi, useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { Action, saveFile } from "../ui/action.tsx";
import { Await } from "../ui/await.tsx";
import { Filters, matchesWords, TextFilter } from "../ui/filters.tsx";
import { bytes, dollars, number } from "../ui/format.tsx";
import { Link } from "../ui/link.tsx";
import { Page, Tabs } from "../ui/page.tsx";
import { useParameters } from "../ui/parameters.ts";
import { type Column, Table } from "../ui/table.tsx";
import { Audit } from "./audit.tsx";
import { Grants } from "./grants.tsx";
import { Installs } from "./installs.tsx";
import { Keys } from "./keys.tsx";
import { Limits } from "./limits.tsx";
import { PaymentList } from "./payments.tsx";
import { PeriodFilters, usePeriod } from "./period.tsx";
import { Usage } from "./usage.tsx";

type Row = Model<"Org">;

const TABS: { id?: string; title: string; View: ComponentType }[] = [
  { title: "Installs", View: Installs },
  { id: "usage", title: "Usage", View: Usage },
  { id: "audit", title: "Audit", View: Audit },
  { id: "keys", title: "People and keys", View: Keys },
  { id: "grants", title: "Grants", View: Grants },
  { id: "limits", title: "Budgets and quotas", View: Limits },
  { id: "payments", title: "Payments", View: PaymentList },
];

function pathOf(org: string, tab?: string): string {
  return `/orgs/${encodeURIComponent(org)}${tab ? `/${tab}` : ""}`;
}

export function Orgs(): ReactNode {
  const api = useApi();
  const period = usePeriod();
  const words = useParameters().get("q");
  const save = async (): Promise<void> =>
    saveFile(
      `orgs-${period.from}-to-${period.to}.csv`,
      await api.file("GET /orgs", { query: { ...period.times, format: "csv" } }),
    );
  const actions = (
    <>
      <Action run={save}>Save as CSV</Action>
      <Link className="button primary" to="/keys" with={{ new: "1" }}>
        Make a key for a new org
      </Link>
    </>
  );
  return (
    <Page title="Orgs" intro="The calls and the fees are those of the chosen days." actions={actions}>
      <Filters>
        <TextFilter name="q" label="Search orgs" isWide />
        <PeriodFilters period={period} />
      </Filters>
      <Await loaded={useGet("GET /orgs", { query: period.times })}>
        {({ orgs }) => {
          const rows = orgs.filter(({ org }) => matchesWords(words, org));
          const figure = (title: string, name: Exclude<keyof Row, "org">, format = number): Column<Row> => ({
            title,
            look: "number",
            cell: (row) => format(row[name]),
            total: format(rows.reduce((sum, row) => sum + row[name], 0)),
          });
          return (
            <Table
              label="Orgs"
              rows={rows}
              keyOf={({ org }) => org}
              empty="No org matches."
              columns={[
                {
                  title: "Org",
                  cell: ({ org }) => (
                    <Link className="name" to={pathOf(org)}>
                      {org}
                    </Link>
                  ),
                  total: `All ${number(rows.length)}`,
                },
                figure("Calls", "calls"),
                figure("Fees", "cents", dollars),
                figure("Installs", "installs"),
                figure("Failing", "unhealthyInstalls"),
                figure("Tools", "tools"),
                figure("Keys", "keys"),
                figure("Stored", "storedBytes", bytes),
              ]}
            />
          );
        }}
      </Await>
    </Page>
  );
}

export function Org(): ReactNode {
  const { org = "", tab } = useParams();
  const View = TABS.find(({ id }) => id === tab)?.View ?? Installs;
  return (
    <Page isOfOrg title={`The org ${org}`} intro="Its audit log shows that you have looked.">
      <Tabs label="Parts of the org" tabs={TABS.map(({ id, title }) => ({ title, to: pathOf(org, id) }))} />
      <View key={org} />
    </Page>
  );
}
