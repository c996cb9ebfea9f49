import type { ReactNode } from "react";
import { Store, useStore } from "../store.ts";
import { Dialog } from "./dialog.tsx";

export interface Question {
  question: string;
  verb: string;
  detail?: ReactNode;
  isDangerous?: boolean;
}

/** It ends the work that asked, and is shown nowhere. */
export class Declined extends Error {}

const asked = new Store<(Question & { answer: (isAgreed: boolean) => void }) | undefined>(undefined);

// A question belongs to the page that asked it, which the browser's Back button can leave.
addEventListener("popstate", () => asked.get()?.answer(false));

export function confirm(question: Question): Promise<void> {
  asked.get()?.answer(false);
  return new Promise((resolve, reject) => {
    const answer = (isAgreed: boolean): void => {
      asked.set(undefined);
      if (isAgreed) resolve();
      else reject(new Declined());
    };
    asked.set({ ...question, answer });
  });
}

export function ConfirmDialog(): ReactNode {
  const open = useStore(asked);
  if (!open) return null;
  return (
    <Dialog title={open.question} close={() => open.answer(false)}>
      {open.detail && <div className="stack">{open.detail}</div>}
      <div className="row end">
        <button type="button" onClick={({ detail }) => detail < 2 && open.answer(false)}>
          Cancel
        </button>
        <button
          type="button"
          className={open.isDangerous ? "primary danger" : "primary"}
          onClick={({ detail }) => detail < 2 && open.answer(true)}
        >
          {open.verb}
        </button>
      </div>
    </Dialog>
  );
}
