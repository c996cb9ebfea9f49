import type { ReactNode } from "react";
import { problemOf } from "../api/client.ts";
import { sentence } from "./format.tsx";
import { Link, OutsideLink } from "./link.tsx";

export type Tone = "good" | "warn" | "bad" | "plain";

export function Notice({ tone = "plain", children }: { tone?: Tone; children: ReactNode }): ReactNode {
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {children}
    </div>
  );
}

/** The host puts names between backticks. */
export function HostText({ children }: { children: string }): ReactNode {
  const parts = sentence(children).split(/`([^`\n]+)`/);
  // biome-ignore lint/suspicious/noArrayIndexKey: the parts of a text have no other identity
  return parts.map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}

export function Failure({ error, children }: { error: unknown; children?: ReactNode }): ReactNode {
  if (!error) return null;
  const problem = problemOf(error);
  return (
    <Notice tone="bad">
      <p className="prose">
        <HostText>{error instanceof Error ? error.message : `${error}`}</HostText>
      </p>
      {problem?.mayHaveRun && <p>The call may have taken effect, so check before you repeat it.</p>}
      {problem?.url && <OutsideLink url={problem.url}>Sign in at the service</OutsideLink>}
      {problem?.approval && <Link to={`/approvals/${problem.approval.id}`}>See the approval</Link>}
      {children}
    </Notice>
  );
}
