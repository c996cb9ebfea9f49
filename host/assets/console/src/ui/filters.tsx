// Each filter keeps its value in the URL, under `name`.
import { type ReactNode, useEffect, useEffectEvent, useState } from "react";
import { useParameters } from "./parameters.ts";

const TYPING_PAUSE_MS = 150;

interface Props {
  name: string;
  label: string;
}

export function Filters({ children }: { children: ReactNode }): ReactNode {
  return <search className="filters">{children}</search>;
}

export function TextFilter({ name, label, isWide }: Props & { isWide?: boolean }): ReactNode {
  const { get, filter } = useParameters();
  const [typed, setTyped] = useState<string>();
  const apply = useEffectEvent(() => {
    filter({ [name]: typed });
    setTyped(undefined);
  });
  useEffect(() => {
    if (typed === undefined) return;
    const timer = setTimeout(() => apply(), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <label className={isWide ? "wide" : undefined}>
      {label}
      <input type="search" value={typed ?? get(name) ?? ""} onChange={({ target }) => setTyped(target.value)} />
    </label>
  );
}

/** `otherwise` is what the filter says while it has no value. */
export function ChoiceFilter({
  name,
  label,
  otherwise,
  choices,
}: Props & { otherwise: string; choices: readonly string[] }): ReactNode {
  const { get, filter } = useParameters();
  const chosen = get(name);
  return (
    <label>
      {label}
      <select aria-label={label} value={chosen ?? ""} onChange={({ target }) => filter({ [name]: target.value })}>
        <option value="">{otherwise}</option>
        {[...new Set([...choices, ...(chosen ? [chosen] : [])])].map((choice) => (
          <option key={choice} value={choice}>
            {choice.replaceAll("_", " ")}
          </option>
        ))}
      </select>
    </label>
  );
}

export function FlagFilter({ name, label }: Props): ReactNode {
  const { get, filter } = useParameters();
  return (
    <label className="check">
      <input
        type="checkbox"
        checked={get(name) !== undefined}
        onChange={({ target }) => filter({ [name]: target.checked ? "1" : undefined })}
      />
      {label}
    </label>
  );
}

export function DayFilter({ name, label, otherwise = "" }: Props & { otherwise?: string }): ReactNode {
  const { get, filter } = useParameters();
  // A date that is half typed has no value, and must not be replaced meanwhile.
  const [typed, setTyped] = useState<string>();
  const change = (day: string): void => {
    setTyped(day);
    filter({ [name]: day });
  };
  return (
    <label>
      {label}
      <input
        type="date"
        max="9999-12-31"
        value={typed ?? get(name) ?? otherwise}
        onChange={({ target }) => change(target.value)}
        onBlur={() => setTyped(undefined)}
      />
    </label>
  );
}

/** For a list that is filtered in the browser. */
export function matchesWords(words: string | undefined, ...texts: (string | null | undefined)[]): boolean {
  const all = texts.join(" ").toLowerCase();
  return (words ?? "")
    .toLowerCase()
    .split(/\s+/)
    .every((word) => all.includes(word));
}
