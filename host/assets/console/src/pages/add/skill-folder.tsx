// A skill's config, which can be filled from its SKILL.md or from its whole folder.
import { type ReactNode, useId } from "react";
import { type JsonObject, memberOf } from "../../api/json.ts";
import type { Model } from "../../api/types.ts";
import { Member } from "../../forms/field.tsx";
import type { FieldProps } from "../../forms/schema.ts";
import { ChooseTextFile, textOf } from "../../forms/text-file.tsx";
import { announce } from "../../ui/toasts.tsx";

const MAX_FILES = 512;
const MAX_BYTES = 16 * 1024 * 1024;

async function contentOf(file: File): Promise<Model<"File">> {
  return textOf(file).catch(async () => {
    const bytes = new Uint8Array(await file.arrayBuffer());
    return { base64: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) };
  });
}

async function readFolder(chosen: File[]): Promise<JsonObject> {
  const inside = chosen.map((file) => ({ file, path: file.webkitRelativePath.replace(/^[^/]*\//, "") }));
  const visible = inside.filter(({ path }) => !/(^|\/)\./.test(path));
  if (visible.length > MAX_FILES || visible.reduce((sum, { file }) => sum + file.size, 0) > MAX_BYTES) {
    throw new Error(`A skill is limited to ${MAX_FILES} files and 16 MiB.`);
  }
  const main = visible.find(({ path }) => path.toLowerCase() === "skill.md");
  if (!main) throw new Error("That folder has no SKILL.md at its top.");
  const others = await Promise.all(
    visible.filter((each) => each !== main).map(async ({ file, path }) => [path, await contentOf(file)]),
  );
  return { content: await textOf(main.file), files: others.length > 0 ? Object.fromEntries(others) : undefined };
}

export function SkillConfig(props: FieldProps): ReactNode {
  const id = useId();
  const others = Object.keys(memberOf(props.value, "files") ?? {});
  const takeFolder = async (input: HTMLInputElement): Promise<void> => {
    try {
      props.set({ ...(props.value as JsonObject), ...(await readFolder([...(input.files ?? [])])) });
    } catch (error) {
      announce({ error });
    }
    input.value = "";
  };
  return (
    <>
      <ChooseTextFile
        label="From a SKILL.md, with no other files"
        take={(content) => props.set({ ...(props.value as JsonObject), content, files: undefined })}
      />
      <div className="field">
        <label htmlFor={id}>From a folder</label>
        <input id={id} type="file" {...{ webkitdirectory: "" }} onChange={({ target }) => takeFolder(target)} />
        <p className="hint">
          {others.length > 0 ? `Its other files: ${others.join(", ")}` : "Hidden files are left out."}
        </p>
      </div>
      <Member of={props} name="content" />
      <Member of={props} name="description" />
    </>
  );
}
