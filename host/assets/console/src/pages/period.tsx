// The days and the projects that a report covers.
import type { ReactNode } from "react";
import { useMe, useOtherOrg, useProject } from "../app/caller.ts";
import { DayFilter, FlagFilter } from "../ui/filters.tsx";
import { DAY_SECONDS, daysAgo, startOfDay } from "../ui/format.tsx";
import { useParameters } from "../ui/parameters.ts";

export const USUAL_DAYS = 30;

interface Period {
  from: string;
  to: string;
  /** As the API takes them. */
  times: { since?: number; until?: number };
}

function timesOf(from?: string, to?: string): Period["times"] {
  return { since: from ? startOfDay(from) : undefined, until: to ? startOfDay(to) + DAY_SECONDS - 1 : undefined };
}

export function usePeriod(): Period {
  const { get } = useParameters();
  const from = get("from") ?? daysAgo(USUAL_DAYS - 1);
  const to = get("to") ?? daysAgo(0);
  return { from, to, times: timesOf(from, to) };
}

/** Without a first or a last day, it has no such bound. */
export function useOpenPeriod(): Period["times"] {
  const { get } = useParameters();
  return timesOf(get("from"), get("to"));
}

export function PeriodFilters({ period }: { period?: Period }): ReactNode {
  return (
    <>
      <DayFilter name="from" label="From (UTC)" otherwise={period?.from} />
      <DayFilter name="to" label="To" otherwise={period?.to} />
    </>
  );
}

/** Another org's projects are not the ones in the header, so all of those are covered. */
export function useScope(): { org?: string; project?: string } {
  const org = useOtherOrg();
  const project = useProject();
  const isEverywhere = useParameters().get("everywhere") !== undefined || org !== undefined;
  return { org, project: isEverywhere ? undefined : project };
}

export function ScopeFilter(): ReactNode {
  const isBound = useMe().project;
  return !useOtherOrg() && !isBound && <FlagFilter name="everywhere" label="All projects" />;
}
