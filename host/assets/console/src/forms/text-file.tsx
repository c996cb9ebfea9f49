import { type ReactNode, useId } from "react";
import { announce } from "../ui/toasts.tsx";

const MAX_BYTES = 64 * 1024 * 1024;

/** A byte order mark is dropped. */
export async function textOf(file: File): Promise<string> {
  if (file.size > MAX_BYTES) throw new Error(`"${file.name}" is over the limit of 64 MiB.`);
  const content = await file.arrayBuffer();
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(content);
  } catch {
    throw new Error(`"${file.name}" is not text in UTF-8. Save it in that encoding, and choose it again.`);
  }
}

export function ChooseTextFile({ label, take }: { label: string; take: (text: string) => void }): ReactNode {
  const id = useId();
  const read = async (input: HTMLInputElement): Promise<void> => {
    const file = input.files?.[0];
    try {
      if (file) take(await textOf(file));
    } catch (error) {
      announce({ error });
    }
    // So that the same file can be chosen again, once it is edited.
    input.value = "";
  };
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <input id={id} type="file" onChange={({ target }) => read(target)} />
    </div>
  );
}
