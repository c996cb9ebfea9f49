// Every change goes through `useWork`: one at a time, and with the page read again after it.
import { type MouseEvent, type ReactNode, useRef, useState } from "react";
import { queryClient } from "../api/queries.ts";
import { confirm, Declined, type Question } from "./confirm.tsx";
import { announce, toasts } from "./toasts.tsx";

interface Job<Reply> {
  run: () => Promise<Reply>;
  /** Both are called once the page shows what the host now holds. */
  succeed?: (reply: Reply) => void;
  fail: (error: unknown) => void;
}

export function useWork(): { isBusy: boolean; start: <Reply>(job: Job<Reply>) => Promise<void> } {
  const [isBusy, setBusy] = useState(false);
  // State would change only at the next render, which a second press may come before.
  const isRunning = useRef(false);
  async function start<Reply>({ run, succeed, fail }: Job<Reply>): Promise<void> {
    if (isRunning.current) return;
    isRunning.current = true;
    setBusy(true);
    toasts.set([]);
    const [outcome] = await Promise.allSettled([Promise.resolve().then(run)]);
    // Even a refusal may mean that the page is outdated.
    await queryClient.invalidateQueries();
    isRunning.current = false;
    setBusy(false);
    if (outcome.status === "fulfilled") succeed?.(outcome.value);
    else if (!(outcome.reason instanceof Declined)) fail(outcome.reason);
  }
  return { isBusy, start };
}

// A key that is held down presses once. In an editor, or in a box of several lines, it types as ever.
addEventListener(
  "keydown",
  (event) => {
    const isPress =
      event.key === "Enter" &&
      !event.shiftKey &&
      (event.ctrlKey || event.metaKey || (event.target as Element).matches("button, input, [data-enter-sends]"));
    if (!event.repeat || !isPress) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

/** The host may well have answered the first click of a double one before the second comes. */
export function ignoreSecondClick(event: MouseEvent): boolean {
  if (event.detail > 1) event.preventDefault();
  return event.detail > 1;
}

interface Props {
  run: () => Promise<unknown>;
  asks?: Omit<Question, "verb">;
  /** What is announced when it has worked. */
  done?: string;
  look?: "primary" | "danger";
  /** For a button that stands in each row of a table. */
  label?: string;
  children: string;
}

export function Action({ run, asks, done, look, label, children }: Props): ReactNode {
  const { isBusy, start } = useWork();
  const job = {
    run: async (): Promise<unknown> => {
      if (asks) await confirm({ verb: children, isDangerous: look === "danger", ...asks });
      return run();
    },
    succeed: (): void => {
      if (done) announce({ success: done });
    },
    fail: (error: unknown): void => announce({ error }),
  };
  return (
    <button
      type="button"
      className={look}
      aria-label={label}
      aria-disabled={isBusy}
      aria-busy={isBusy}
      onClick={(event) => ignoreSecondClick(event) || start(job)}
    >
      {children}
    </button>
  );
}

interface SwitchProps {
  label: string;
  isOn: boolean;
  set: (isOn: boolean) => Promise<unknown>;
  showsLabel?: boolean;
}

/** It moves only when the host says that it has. */
export function Switch({ label, isOn, set, showsLabel }: SwitchProps): ReactNode {
  const { isBusy, start } = useWork();
  const job = { run: () => set(!isOn), fail: (error: unknown) => announce({ error }) };
  return (
    <button
      type="button"
      role="switch"
      className="switch"
      aria-checked={isOn}
      aria-label={showsLabel ? undefined : label}
      aria-busy={isBusy}
      onClick={(event) => ignoreSecondClick(event) || start(job)}
    >
      <span className="track" />
      {showsLabel && label}
    </button>
  );
}

export function Copy({ text, what }: { text: string; what: string }): ReactNode {
  const copy = async (): Promise<void> => {
    if (!navigator.clipboard) throw new Error("This browser copies only over https. Select the text instead.");
    await navigator.clipboard.writeText(text);
  };
  return (
    <Action run={copy} done="Copied" label={`Copy ${what}`}>
      Copy
    </Action>
  );
}

export function saveFile(name: string, content: Blob): void {
  const KEPT_MS = 60_000;
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
  link.click();
  setTimeout(URL.revokeObjectURL, KEPT_MS, link.href);
}
