// What a tool, a prompt or a resource has given.
import type { ReactNode } from "react";
import { isObject, isSame, memberOf, parseJson } from "../api/json.ts";
import { OutsideLink } from "./link.tsx";
import { RawJson, Value } from "./value.tsx";

/** A server often gives its JSON as text. */
function structureIn(text: string): unknown {
  try {
    return /^\s*[[{]/.test(text) ? parseJson(text) : text;
  } catch {
    return text;
  }
}

/** One of MCP's blocks of content, messages or resources. */
function Part({ part }: { part: unknown }): ReactNode {
  const [text, uri, role, inner] = ["text", "uri", "role", "resource"].map((name) => memberOf(part, name));
  if (inner) return <Part part={inner} />;
  if (typeof role === "string") {
    return (
      <div className="stack tight">
        <strong>{role}</strong>
        <Part part={memberOf(part, "content")} />
      </div>
    );
  }
  return (
    <div className="stack tight">
      {typeof uri === "string" && <OutsideLink url={uri}>{uri}</OutsideLink>}
      <Value value={typeof text === "string" ? structureIn(text) : part} />
    </div>
  );
}

/** Only for a result that has nothing else, which showing just its parts would hide. */
function partsOf(result: unknown): unknown[] | undefined {
  const lists = ["content", "messages", "contents"];
  const besides = ["isError", "structuredContent", "_meta", "resultType", "description", "ttlMs", "cacheScope"];
  const list = lists.map((name) => memberOf(result, name)).find(Array.isArray);
  const isMcp = isObject(result) && Object.keys(result).filter((name) => !besides.includes(name)).length === 1;
  const isPart = (part: unknown): boolean =>
    ["type", "role", "uri"].some((name) => typeof memberOf(part, name) === "string");
  return isMcp && list?.length && list.every(isPart) ? list : undefined;
}

export function Result({ result, isError }: { result: unknown; isError?: boolean }): ReactNode {
  const parts = partsOf(result);
  const structured = parts && memberOf(result, "structuredContent");
  const isRepeated = parts?.some((part) => isSame(structureIn(`${memberOf(part, "text")}`), structured));
  return (
    <section className={isError ? "result bad" : "result"} aria-label="Result">
      <p role={isError ? "alert" : "status"} className="verdict">
        {isError ? "The tool ran, and reported an error" : "Done"}
      </p>
      {/* biome-ignore lint/suspicious/noArrayIndexKey: the parts never move */}
      {parts ? parts.map((part, index) => <Part key={index} part={part} />) : <Value value={result} />}
      {structured !== undefined && !isRepeated && <Value value={structured} />}
      <RawJson title="As JSON" value={result} />
    </section>
  );
}
