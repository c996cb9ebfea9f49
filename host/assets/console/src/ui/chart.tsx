import type { ReactNode } from "react";
import type { Model } from "../api/types.ts";
import { counted, DAY_SECONDS, dayOf, number, startOfDay } from "./format.tsx";

const MAX_BARS = 400;
const HEIGHT = 100;

interface Props {
  /** Usage, grouped by day. */
  groups: Model<"UsageGroup">[];
  from: string;
  to: string;
}

export function CallsByDay({ groups, from, to }: Props): ReactNode {
  const count = Math.min(MAX_BARS, (startOfDay(to) - startOfDay(from)) / DAY_SECONDS + 1);
  const days = Array.from({ length: count }, (_, index) => dayOf(startOfDay(to) - (count - 1 - index) * DAY_SECONDS));
  const calls = new Map(groups.map((group) => [group.day, group.calls]));
  const most = Math.max(0, ...days.map((day) => calls.get(day) ?? 0));
  if (most === 0) return <p className="empty">No calls were made on these days.</p>;
  return (
    <figure className="chart">
      <figcaption className="faint">Up to {counted(most, "call")} a day</figcaption>
      <svg
        viewBox={`0 0 ${count} ${HEIGHT}`}
        preserveAspectRatio="none"
        role="img"
        aria-label={`Calls on each day from ${days[0]} to ${to}`}
      >
        {days.map((day, index) => {
          const height = Math.ceil((HEIGHT * (calls.get(day) ?? 0)) / most);
          return (
            <rect key={day} x={index + 0.1} y={HEIGHT - height} width={0.8} height={height}>
              <title>{`${day}: ${number(calls.get(day) ?? 0)}`}</title>
            </rect>
          );
        })}
      </svg>
      <div className="row spread faint">
        <span>{days[0]}</span>
        <span>{to}</span>
      </div>
    </figure>
  );
}

export function Meter({ label, used, limit }: { label: string; used: number; limit: number }): ReactNode {
  const NEARLY_SPENT = 0.8;
  const share = limit > 0 ? used / limit : 1;
  return <meter aria-label={label} value={share} low={NEARLY_SPENT} high={0.999} optimum={0} />;
}
