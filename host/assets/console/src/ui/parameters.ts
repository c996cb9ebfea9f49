// The project, the filters and the open item are in the URL, so that a link or a reload shows the same view.
import { useNavigate, useSearchParams } from "react-router";

export type Changes = Record<string, string | undefined>;

export function changed(parameters: URLSearchParams, changes: Changes): string {
  const next = new URLSearchParams(parameters);
  for (const [name, value] of Object.entries(changes)) {
    if (value) next.set(name, value);
    else next.delete(name);
  }
  return next.size > 0 ? `?${next}` : "";
}

interface Parameters {
  get: (name: string) => string | undefined;
  set: (changes: Changes) => void;
  /** Goes back to the first page of the list, and adds no step to the browser's history. */
  filter: (changes: Changes) => void;
}

export function useParameters(): Parameters {
  const [parameters] = useSearchParams();
  const navigate = useNavigate();
  const change = (changes: Changes, replace: boolean): void => {
    // Read now, as this may be called from a timer, or when a request has ended.
    const current = new URLSearchParams(location.hash.split("?")[1]);
    navigate({ search: changed(current, changes) }, { replace });
  };
  return {
    get: (name) => parameters.get(name) || undefined,
    set: (changes) => change(changes, false),
    filter: (changes) => change({ ...changes, cursor: undefined }, true),
  };
}
