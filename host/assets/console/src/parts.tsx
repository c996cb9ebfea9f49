import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { Refusal } from "./api.ts";
import type { Action, Loaded, Paging } from "./hooks.ts";

type Inside = { children: ComponentChildren };
const TONES: Record<string, string> = {
  ok: "good",
  error: "bad",
  unreachable: "bad",
  refused: "bad",
  unknown: "bad",
  deleted: "bad",
};

/** Only a web address becomes a link. */
export function Outside({ url, children }: { url: string } & Inside): VNode | null {
  return /^https?:\/\//.test(url) ? (
    <a href={url} target="_blank" rel="noreferrer">
      {children}
    </a>
  ) : null;
}

export function Failure({ error }: { error?: Error }): VNode | null {
  if (!error) return null;
  const url = error instanceof Refusal ? error.problem.url : undefined;
  return (
    <p class="notice bad" role="alert">
      {url ? <Outside url={url}>Sign in to this tool's service, and then try again</Outside> : error.message}
    </p>
  );
}

export function Await<T>({
  loaded,
  children,
}: {
  loaded: Loaded<T>;
  children: (data: T) => ComponentChildren;
}): ComponentChildren {
  if (loaded.error)
    return (
      <div class="row">
        <Failure error={loaded.error} />
        <button type="button" onClick={loaded.reload}>
          Try again
        </button>
      </div>
    );
  return loaded.data === undefined ? <p class="empty">Loading…</p> : children(loaded.data);
}

export function Status({ word }: { word: string }): VNode {
  return <span class={`badge ${TONES[word] ?? "warn"}`}>{word.replaceAll("_", " ")}</span>;
}

export function Time({ seconds }: { seconds?: number }): VNode {
  return <span class="unbroken">{seconds ? new Date(seconds * 1000).toLocaleString() : "never"}</span>;
}

export function Table({
  headings,
  empty,
  children,
}: {
  headings: string[];
  empty: ComponentChildren;
  children: VNode[];
}): VNode {
  if (!children.length) return <p class="sheet empty">{empty}</p>;
  return (
    <div class="sheet">
      <table>
        <thead>
          <tr>
            {headings.map((heading) => (
              <th key={heading}>{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export function Pager({ paging, next }: { paging: Paging; next?: string }): VNode | null {
  if (!paging.back && !next) return null;
  return (
    <div class="row">
      <button type="button" disabled={!paging.back} onClick={paging.back}>
        Previous
      </button>
      <button type="button" disabled={!next} onClick={() => next && paging.forward(next)}>
        Next
      </button>
    </div>
  );
}

export function Check({ value, set, children }: { value: boolean; set: (value: boolean) => void } & Inside): VNode {
  return (
    <label class="row">
      <input type="checkbox" checked={value} onChange={(event) => set(event.currentTarget.checked)} />
      {children}
    </label>
  );
}

export function Search({ label, value, set }: { label: string; value: string; set: (value: string) => void }): VNode {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={value}
      onInput={(event) => set(event.currentTarget.value)}
    />
  );
}

export function Choice({ label, words, set }: { label: string; words: string[]; set: (word: string) => void }): VNode {
  return (
    <select aria-label={label} onChange={(event) => set(event.currentTarget.value)}>
      <option value="">{label}</option>
      {words.map((word) => (
        <option key={word}>{word}</option>
      ))}
    </select>
  );
}

type Submit = (values: Record<string, string>, form: HTMLFormElement) => Promise<unknown>;

/** Fields that were left empty are not among the values. */
export function Form({
  action,
  submit,
  layout = "stack",
  children,
}: { action: Action; submit: Submit; layout?: string } & Inside): VNode {
  const onSubmit = (event: Event): void => {
    event.preventDefault();
    const form = event.currentTarget as HTMLFormElement;
    const given = [...new FormData(form)]
      .filter(([, value]) => value !== "")
      .map(([name, value]) => [name, `${value}`]);
    if (!action.isBusy) action.run(() => submit(Object.fromEntries(given), form));
  };
  return (
    <form class={layout} onSubmit={onSubmit}>
      {children}
    </form>
  );
}

/** Takes the focus, and gives it back when it closes. */
export function Panel({ title, close, children }: { title: string; close: () => void } & Inside): VNode {
  const panel = useRef<HTMLElement>(null);
  useEffect(() => {
    const opener = document.activeElement;
    panel.current?.focus();
    return () => {
      if (opener instanceof HTMLElement) opener.focus();
    };
  }, []);
  return (
    <section
      class="card aside"
      aria-label={title}
      tabIndex={-1}
      ref={panel}
      onKeyDown={(event) => event.key === "Escape" && close()}
    >
      <div class="row spread">
        <h2>{title}</h2>
        <button type="button" onClick={close}>
          Close
        </button>
      </div>
      {children}
    </section>
  );
}

export function Json({ value }: { value: unknown }): VNode {
  return <pre>{JSON.stringify(value, null, 2)}</pre>;
}
