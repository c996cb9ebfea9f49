// How much of each budget is spent.
import type { ReactNode } from "react";
import { useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { useOtherOrg } from "../app/caller.ts";
import { Meter } from "../ui/chart.tsx";
import { counted, daysAgo, dollars, number, startOfDay } from "../ui/format.tsx";
import { HostText } from "../ui/notice.tsx";
import { Table } from "../ui/table.tsx";

type Budget = Model<"BudgetRule">;

const PERIODS = { day: "Today", month: "This month", total: "In all" };

function startOf(period: Budget["period"]): number | undefined {
  if (period === "total") return undefined;
  return startOfDay(period === "day" ? daysAgo(0) : `${daysAgo(0).slice(0, 7)}-01`);
}

function Spent({ budget }: { budget: Budget }): ReactNode {
  const query = { org: useOtherOrg(), project: budget.project, since: startOf(budget.period) };
  const { data, error } = useGet("GET /usage", { query });
  if (!data) return error && <HostText>{error.message}</HostText>;
  return (
    <div className="stack tight">
      {typeof budget.calls === "number" && (
        <div className="row">
          <Meter label="Calls" used={data.calls} limit={budget.calls} />
          {number(data.calls)} of {counted(budget.calls, "call")}
        </div>
      )}
      {typeof budget.cents === "number" && (
        <div className="row">
          <Meter label="Fees" used={data.cents} limit={budget.cents} />
          {dollars(data.cents)} of {dollars(budget.cents)}
        </div>
      )}
    </div>
  );
}

export function Budgets({ budgets }: { budgets: Budget[] }): ReactNode {
  return (
    <Table
      label="Budgets"
      rows={budgets}
      keyOf={(_, index) => index}
      empty="There is no budget, so spending has no limit."
      columns={[
        {
          title: "For",
          cell: ({ project, imposed }) => (
            <>
              {project ? `The project ${project}` : "The whole org"} {imposed && <span className="badge">imposed</span>}
            </>
          ),
        },
        { title: "Period (UTC)", cell: ({ period = "month" }) => PERIODS[period] },
        { title: "Spent", cell: (budget) => <Spent budget={budget} /> },
      ]}
    />
  );
}
