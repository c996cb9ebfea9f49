import type { VNode } from "preact";
import { useGet } from "../hooks.ts";
import { Await, Table } from "../parts.tsx";

const [DAYS, DAY_SECONDS, TOP] = [30, 86_400, 10];
const [WIDTH, HEIGHT, MARGIN] = [1200, 180, 20];

type Grouping = "day" | "tool" | "user" | "project";
interface Report {
  calls: number;
  cents: number;
  groups: (Record<Grouping, string> & { calls: number })[];
}

function ByDay({ report, since }: { report: Report; since: number }): VNode {
  const days = Array.from({ length: DAYS }, (_, index) =>
    new Date((since + index * DAY_SECONDS) * 1000).toISOString().slice(0, 10),
  );
  const [most, step] = [Math.max(1, ...report.groups.map((group) => group.calls)), WIDTH / DAYS];
  return (
    <svg
      class="bars"
      viewBox={`0 0 ${WIDTH} ${HEIGHT + 2 * MARGIN}`}
      role="img"
      aria-label={`Calls on each of the last ${DAYS} days`}
    >
      <text y={MARGIN - 6}>{most.toLocaleString()} a day</text>
      {[MARGIN, MARGIN + HEIGHT].map((y) => (
        <line key={y} x2={WIDTH} y1={y} y2={y} />
      ))}
      {days.map((day, index) => {
        const calls = report.groups.find((group) => group.day === day)?.calls ?? 0;
        const height = Math.ceil((HEIGHT * calls) / most);
        return (
          <g key={day}>
            <rect x={index * step + 4} y={MARGIN + HEIGHT - height} width={step - 8} height={height}>
              <title>{`${day}: ${calls}`}</title>
            </rect>
            {index % 5 === 4 && (
              <text x={(index + 0.5) * step} y={HEIGHT + 2 * MARGIN - 3} text-anchor="middle">
                {day.slice(5)}
              </text>
            )}
          </g>
        );
      })}
    </svg>
  );
}

function Top({ grouping, since }: { grouping: Grouping; since: number }): VNode {
  return (
    <Await loaded={useGet<Report>(`/usage?groupBy=${grouping}&since=${since}`)}>
      {({ groups, calls: all }) => (
        <Table headings={[`By ${grouping}`, "Calls", "Share"]} empty="No calls">
          {groups
            .toSorted((left, right) => right.calls - left.calls)
            .slice(0, TOP)
            .map((group) => (
              <tr key={group[grouping]}>
                <td>
                  <p>{group[grouping]}</p>
                </td>
                <td>{group.calls.toLocaleString()}</td>
                <td>
                  <meter max={all} value={group.calls} />
                </td>
              </tr>
            ))}
        </Table>
      )}
    </Await>
  );
}

export function Usage(): VNode {
  const since = (Math.floor(Date.now() / 1000 / DAY_SECONDS) - DAYS + 1) * DAY_SECONDS;
  return (
    <Await loaded={useGet<Report>(`/usage?groupBy=day&since=${since}`)}>
      {(report) =>
        report.calls === 0 ? (
          <p class="sheet empty">
            No calls in the last {DAYS} days. Try one under <a href="#tools">tools</a>.
          </p>
        ) : (
          <div class="stack">
            <section class="card">
              <h2>
                {report.calls.toLocaleString()} {report.calls === 1 ? "call" : "calls"} in the last {DAYS} days (UTC),
                and ${(report.cents / 100).toFixed(2)} in fees
              </h2>
              <ByDay report={report} since={since} />
            </section>
            <div class="split">
              {(["tool", "user", "project"] as const).map((grouping) => (
                <Top key={grouping} grouping={grouping} since={since} />
              ))}
            </div>
          </div>
        )
      }
    </Await>
  );
}
