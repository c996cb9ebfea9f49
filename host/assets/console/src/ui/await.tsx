import type { ReactNode } from "react";
import type { Loaded } from "../api/queries.ts";
import { Failure } from "./notice.tsx";

interface Props<Data> {
  loaded: Loaded<Data>;
  children: (data: Data) => ReactNode;
}

/** What was loaded stays below a later failure, since somebody may be typing in it. */
export function Await<Data>({ loaded: { data, error, refetch }, children }: Props<Data>): ReactNode {
  return (
    <>
      <Failure error={error}>
        {data !== undefined && <p>What is below may be outdated.</p>}
        <button type="button" onClick={() => refetch()}>
          Try again
        </button>
      </Failure>
      {data !== undefined && children(data)}
      {data === undefined && !error && (
        <p className="loading" aria-busy="true">
          Loading…
        </p>
      )}
    </>
  );
}
