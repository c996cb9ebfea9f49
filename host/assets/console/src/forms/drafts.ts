// What has been typed and not sent. It outlasts leaving the page, a reload and signing in again.
import { useSyncExternalStore } from "react";
import { parseJson } from "../api/json.ts";
import { useMe } from "../app/caller.ts";
import { Store, useStore } from "../store.ts";

const STORAGE_ITEM = "drafts";
const STORED_AFTER_MS = 1000;

export interface Draft {
  /** Without one, it lasts only while its form is on show. */
  title: string;
  /** The fragment of its page's URL. */
  page: string;
  value: unknown;
  /** What the host held when the typing began, and the tag of that. */
  base: unknown;
  tag?: string;
  /** It is only tried out, and there is nowhere to save it. */
  isScratch?: boolean;
  /** The value without its secrets. */
  storable?: () => unknown;
}

const drafts = new Store(new Map(parseJson(sessionStorage.getItem(STORAGE_ITEM) ?? "[]") as [string, Draft][]));
let timer: number | undefined;

function store(): void {
  clearTimeout(timer);
  const all = [...drafts.get()]
    .filter(([, draft]) => draft.title)
    .map(([key, draft]) => JSON.stringify([key, { ...draft, value: draft.storable?.() ?? draft.value }]));
  // If they do not all fit, the largest stay only in memory, and the browser still asks before it drops them.
  all.sort((one, other) => one.length - other.length);
  for (; ; all.pop()) {
    try {
      sessionStorage.setItem(STORAGE_ITEM, `[${all.join(",")}]`);
      return;
    } catch {
      if (all.length === 0) return;
    }
  }
}

addEventListener("pagehide", store);
addEventListener("beforeunload", (event) => {
  if ([...drafts.get().values()].some((draft) => !draft.isScratch)) event.preventDefault();
});

export function readDraft(key: string): Draft | undefined {
  return drafts.get().get(key);
}

export function writeDraft(key: string, draft: Draft | undefined): void {
  const next = new Map(drafts.get());
  if (draft) next.set(key, draft);
  else next.delete(key);
  drafts.set(next);
  clearTimeout(timer);
  timer = setTimeout(store, STORED_AFTER_MS);
}

export function discardAllDrafts(): void {
  drafts.set(new Map());
  store();
}

/** Whoever signs in next in this tab sees only their own. */
export function useDraftKey(title: string): string {
  const { org, user } = useMe();
  return `${org} ${user} ${title}`;
}

export function useDraft(key: string): Draft | undefined {
  return useSyncExternalStore(drafts.subscribe, () => readDraft(key));
}

export function useUnsavedWork(): [key: string, draft: Draft][] {
  const own = useDraftKey("");
  return [...useStore(drafts)].filter(([key, draft]) => key.startsWith(own) && !draft.isScratch);
}
