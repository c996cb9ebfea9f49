// Shows any JSON as what it is: text, a picture, a sound, a table or a tree. Nothing in it is ever markup.
import { type ReactNode, useMemo, useState } from "react";
import { asText, isObject, type JsonObject, memberOf, pretty } from "../api/json.ts";
import { Copy, saveFile } from "./action.tsx";
import { bytes, counted } from "./format.tsx";
import { Pre } from "./page.tsx";
import { ShowMore, Table } from "./table.tsx";

const MAX_COLUMNS = 12;
const MEMBERS_AT_A_TIME = 100;
const CHARACTERS_AT_A_TIME = 50_000;
const SMALL_BRANCH = 20;
const OPEN_LEVELS = 3;

interface Binary {
  type: string;
  base64: string;
}

/** As MCP, a connector or a skill gives bytes. */
function binaryIn(value: unknown): Binary | undefined {
  const type = memberOf(value, "mimeType") ?? memberOf(value, "contentType");
  const isMedia = ["image", "audio"].includes(memberOf(value, "type") as string);
  const base64 =
    memberOf(value, "base64") ?? memberOf(value, "blob") ?? (isMedia ? memberOf(value, "data") : undefined);
  if (typeof base64 !== "string" || !/^[A-Za-z0-9+/\r\n]+={0,2}\s*$/.test(base64.slice(-1000))) return undefined;
  const essence = typeof type === "string" ? /^[\w.+-]+\/[\w.+-]+/.exec(type)?.[0].toLowerCase() : undefined;
  return essence || isMedia ? { type: essence ?? "application/octet-stream", base64 } : undefined;
}

function BinaryView({ type, base64, of }: Binary & { of: JsonObject }): ReactNode {
  const others = Object.entries(of).filter(
    ([name, member]) => member !== base64 && !["type", "mimeType", "contentType"].includes(name),
  );
  const url = `data:${type};base64,${base64}`;
  // As plain bytes, so that no page or picture with a script in it is ever opened as the console's own.
  const save = (): void =>
    saveFile(
      `result.${type.split(/[/+]/)[1]}`,
      new Blob([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))], { type: "application/octet-stream" }),
    );
  return (
    <div className="stack">
      {type.startsWith("image/") && <img src={url} alt={`The result, of type ${type}`} />}
      {/* biome-ignore lint/a11y/useMediaCaption: an upstream's sound comes with none */}
      {type.startsWith("audio/") && <audio controls src={url} />}
      <div className="row">
        <span className="faint">
          {type}, {bytes(Math.floor(base64.length * 0.75))}
        </span>
        <button type="button" onClick={save}>
          Save as a file
        </button>
      </div>
      {others.length > 0 && <Members value={Object.fromEntries(others)} level={1} />}
    </div>
  );
}

export function LongText({ text }: { text: string }): ReactNode {
  const [shown, setShown] = useState(CHARACTERS_AT_A_TIME);
  return (
    <>
      <Pre>{text.slice(0, shown)}</Pre>
      <ShowMore shown={shown} all={text.length} setShown={setShown} />
    </>
  );
}

function columnsOf(value: unknown): string[] | undefined {
  if (!Array.isArray(value) || value.length < 2 || !value.every((row) => isObject(row) && !binaryIn(row)))
    return undefined;
  const names = [...new Set(value.flatMap(Object.keys))];
  return names.length > 0 && names.length <= MAX_COLUMNS ? names : undefined;
}

function Node({ name, value, level }: { name?: string; value: unknown; level: number }): ReactNode {
  const size = Array.isArray(value) ? value.length : isObject(value) && Object.keys(value).length;
  const columns = useMemo(() => columnsOf(value), [value]);
  const binary = binaryIn(value);
  const [isOpen, setOpen] = useState(level < OPEN_LEVELS && (columns !== undefined || Number(size) <= SMALL_BRANCH));
  const label = name !== undefined && <span className="member">{name}: </span>;
  if (!size) {
    const text = JSON.stringify(value) ?? "";
    return (
      <div>
        {label}
        {text.length > 500 ? (
          <LongText text={asText(value)} />
        ) : (
          <span className={typeof value === "string" ? "string" : undefined}>{text}</span>
        )}
      </div>
    );
  }
  const content = binary ? (
    <BinaryView {...binary} of={value as JsonObject} />
  ) : (
    <Members value={value as object} columns={columns} level={level} />
  );
  if (level === 0) return content;
  return (
    <details open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        {label}
        <span className="faint">{counted(size, Array.isArray(value) ? "item" : "member")}</span>
      </summary>
      {isOpen && content}
    </details>
  );
}

function Members({ value, columns, level }: { value: object; columns?: string[]; level: number }): ReactNode {
  const [shown, setShown] = useState(MEMBERS_AT_A_TIME);
  if (columns) {
    const cellOf =
      (name: string) =>
      (row: JsonObject): ReactNode => {
        const cell = memberOf(row, name);
        return cell !== undefined && <Node value={cell} level={OPEN_LEVELS} />;
      };
    return (
      <Table
        label="Rows"
        rows={value as JsonObject[]}
        keyOf={(_, index) => index}
        columns={columns.map((title) => ({ title, cell: cellOf(title) }))}
        empty=""
      />
    );
  }
  const members = Object.entries(value);
  return (
    <div className="members">
      {members.slice(0, shown).map(([name, member]) => (
        <Node key={name} name={name} value={member} level={level + 1} />
      ))}
      <ShowMore shown={shown} all={members.length} setShown={setShown} />
    </div>
  );
}

export function Value({ value }: { value: unknown }): ReactNode {
  if (typeof value === "string") return <LongText text={value} />;
  return (
    <div className="tree">
      <Node value={value} level={0} />
    </div>
  );
}

export function RawJson({ title, value }: { title: string; value: unknown }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{title}</summary>
      {isOpen && (
        <div className="stack">
          <LongText text={pretty(value)} />
          <div>
            <Copy text={pretty(value)} what="the JSON" />
          </div>
        </div>
      )}
    </details>
  );
}
