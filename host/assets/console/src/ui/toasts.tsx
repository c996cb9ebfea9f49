import type { ReactNode } from "react";
import { Store, useStore } from "../store.ts";
import { Failure } from "./notice.tsx";

const SUCCESS_SHOWN_MS = 5000;

interface Toast {
  id: number;
  success?: string;
  /** It stays until it is dismissed, or something else is tried. */
  error?: unknown;
}

export const toasts = new Store<Toast[]>([]);
let lastId = 0;

export function announce(news: Omit<Toast, "id">): void {
  const id = ++lastId;
  toasts.set([...toasts.get(), { ...news, id }]);
  if (news.success) setTimeout(dismiss, SUCCESS_SHOWN_MS, id);
}

function dismiss(id: number): void {
  toasts.set(toasts.get().filter((toast) => toast.id !== id));
}

export function Toasts(): ReactNode {
  return (
    <aside className="toasts" aria-label="Messages" aria-live="polite">
      {useStore(toasts).map(({ id, success, error }) =>
        success ? (
          <p key={id} className="notice good">
            {success}
          </p>
        ) : (
          <Failure key={id} error={error}>
            <button type="button" onClick={() => dismiss(id)}>
              Dismiss
            </button>
          </Failure>
        ),
      )}
    </aside>
  );
}
