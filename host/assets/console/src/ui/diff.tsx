import { structuredPatch } from "diff";
import { type ReactNode, useMemo } from "react";
import { stringify } from "yaml";
import { asText, isNumber } from "../api/json.ts";
import { spelledOut } from "./format.tsx";

const COMPARE_FOR_MS = 500;
const MAX_LINES = 2000;
const CLASSES: Record<string, string> = { "+": "added", "-": "removed" };

/** YAML, since it shows code line by line. */
export function readable(value: unknown): string {
  if (value === undefined) return "";
  const replacer = (_: unknown, item: unknown): unknown =>
    isNumber(item) && typeof item === "object" ? asText(item) : item;
  return stringify(value, replacer, {
    lineWidth: 0,
    sortMapEntries: true,
    blockQuote: "literal",
    aliasDuplicateObjects: false,
  });
}

function changedLines(before: unknown, after: unknown): string[] | undefined {
  const patch = structuredPatch("", "", readable(before), readable(after), "", "", { timeout: COMPARE_FOR_MS });
  return patch?.hunks.flatMap((hunk, index) => (index > 0 ? ["…", ...hunk.lines] : hunk.lines));
}

export function Diff({ before, after }: { before: unknown; after: unknown }): ReactNode {
  const lines = useMemo(() => changedLines(before, after), [before, after]);
  if (!lines) return <p className="faint">They differ in too many places to be compared here.</p>;
  if (lines.length === 0) return <p className="faint">There is no difference.</p>;
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a box that scrolls has to take the focus */}
      <pre className="diff" tabIndex={0}>
        {lines.slice(0, MAX_LINES).map((line, index) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: lines have no other identity
          <span key={index} className={CLASSES[line[0] ?? ""]}>
            {spelledOut(line)}
          </span>
        ))}
      </pre>
      {lines.length > MAX_LINES && (
        <p className="notice warn">A further {lines.length - MAX_LINES} lines are not shown.</p>
      )}
    </>
  );
}
