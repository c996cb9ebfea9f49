import type { ReactNode } from "react";
import { useApi, useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { Action, saveFile } from "../ui/action.tsx";
import { Await } from "../ui/await.tsx";
import { CallsByDay } from "../ui/chart.tsx";
import { ChoiceFilter, Filters } from "../ui/filters.tsx";
import { counted, dollars, number } from "../ui/format.tsx";
import { Card, Page } from "../ui/page.tsx";
import { useParameters } from "../ui/parameters.ts";
import { Table } from "../ui/table.tsx";
import { PeriodFilters, ScopeFilter, usePeriod, useScope } from "./period.tsx";

export function Usage(): ReactNode {
  const api = useApi();
  const period = usePeriod();
  const scope = useScope();
  const groupBy = (useParameters().get("by") ?? "tool") as Model<"Grouping">;
  const query = { ...scope, ...period.times };
  const byDay = useGet("GET /usage", { query: { ...query, groupBy: "day" } });
  const grouped = useGet("GET /usage", { query: { ...query, groupBy } });
  const save = async (): Promise<void> =>
    saveFile(
      `usage-by-${groupBy}-${period.from}-to-${period.to}.csv`,
      await api.file("GET /usage", { query: { ...query, groupBy, format: "csv" } }),
    );

  return (
    <Page
      title="Usage"
      intro="A call counts once it has reached its source."
      actions={<Action run={save}>Save as CSV</Action>}
    >
      <Filters>
        <PeriodFilters period={period} />
        <ChoiceFilter name="by" label="By" otherwise="tool" choices={["user", "project", "day"]} />
        <ScopeFilter />
      </Filters>
      <Await loaded={grouped}>
        {({ calls, cents, tokens, groups }) => (
          <>
            <Card
              title={`${counted(calls, "call")} and ${dollars(cents)} in fees, in ${scope.project ? `the project ${scope.project}` : "all projects"}`}
            >
              <Await loaded={byDay}>
                {(days) => <CallsByDay groups={days.groups ?? []} from={period.from} to={period.to} />}
              </Await>
            </Card>
            {calls > 0 && (
              <Table
                label={`Usage by ${groupBy}`}
                rows={
                  groupBy === "day" ? (groups ?? []) : (groups ?? []).toSorted((one, other) => other.calls - one.calls)
                }
                keyOf={(group) => `${group[groupBy]}`}
                empty=""
                columns={[
                  {
                    title: `By ${groupBy}`,
                    cell: (group) => `${group[groupBy]}`,
                    total: `All ${number(groups?.length ?? 0)}`,
                  },
                  { title: "Calls", look: "number", cell: (group) => number(group.calls), total: number(calls) },
                  { title: "Fees", look: "number", cell: (group) => dollars(group.cents), total: dollars(cents) },
                  !!tokens && {
                    title: "Tokens",
                    look: "number",
                    cell: (group) => number(group.tokens ?? 0),
                    total: number(tokens),
                  },
                ]}
              />
            )}
          </>
        )}
      </Await>
    </Page>
  );
}
