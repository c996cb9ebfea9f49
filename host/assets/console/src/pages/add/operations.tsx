// A connector's config: its description as a file, and a choice among the operations in that.
import { type ReactNode, useMemo, useState } from "react";
import { parse } from "yaml";
import { isObject, type JsonObject, memberOf } from "../../api/json.ts";
import { Member, setMember } from "../../forms/field.tsx";
import type { FieldProps } from "../../forms/schema.ts";
import { ChooseTextFile } from "../../forms/text-file.tsx";
import { matchesWords } from "../../ui/filters.tsx";
import { counted, number } from "../../ui/format.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Table } from "../../ui/table.tsx";

const METHODS = ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];

interface Operation {
  /** As `include` names it: `GET /pets`. */
  route: string;
  about: string;
}

function entriesOf(value: unknown): [string, unknown][] {
  return isObject(value) ? Object.entries(value) : [];
}

function operationsIn(document: unknown): Operation[] {
  const isJson = typeof document === "string" && document.trimStart().startsWith("{");
  const root =
    typeof document !== "string"
      ? document
      : isJson
        ? JSON.parse(document)
        : parse(document, { merge: true, uniqueKeys: false, logLevel: "error" });
  return entriesOf(memberOf(root, "paths")).flatMap(([path, item]) =>
    entriesOf(item)
      .filter(([method]) => path.startsWith("/") && METHODS.includes(method))
      .map(([method, operation]) => ({
        route: `${method.toUpperCase()} ${path}`,
        about: ["operationId", "summary", "tags"].flatMap((name) => memberOf(operation, name) ?? []).join(" · "),
      })),
  );
}

export function ConnectorConfig(props: FieldProps): ReactNode {
  const document = memberOf(props.value, "document");
  const include = memberOf(props.value, "include");
  const operations = useMemo(() => {
    try {
      return operationsIn(document);
    } catch (error) {
      return error as Error;
    }
  }, [document]);
  const routes = Array.isArray(operations) ? new Set(operations.map(({ route }) => route)) : new Set();
  // Any other `include` names tags, paths or ids, which boxes cannot show.
  const canPick =
    routes.size > 0 &&
    (include === undefined || (Array.isArray(include) && include.every((entry) => routes.has(entry))));
  const take = (text: string): void =>
    props.set({ ...(props.value as JsonObject), document: text, documentUrl: undefined });
  return (
    <>
      <ChooseTextFile label={document ? "Another OpenAPI file" : "OpenAPI file"} take={take} />
      {document === undefined ? (
        <Member of={props} name="documentUrl" />
      ) : (
        <div className="row">
          <span>
            {operations instanceof Error
              ? "A description is chosen."
              : `The description has ${counted(routes.size, "operation")}.`}
          </span>
          <button type="button" onClick={() => setMember(props, "document", undefined)}>
            Use a URL instead
          </button>
        </div>
      )}
      {operations instanceof Error && (
        <Notice tone="warn">Its operations cannot be listed here: {operations.message}</Notice>
      )}
      {canPick && Array.isArray(operations) ? (
        <Picker
          operations={operations}
          chosen={(include ?? []) as string[]}
          choose={(next) => setMember(props, "include", next.length > 0 ? next : undefined)}
        />
      ) : (
        <Member of={isObject(include) ? { ...props, schema: BY_KIND } : props} name="include" />
      )}
      <Member of={props} name="baseUrl" />
      <Member of={props} name="headers" />
    </>
  );
}

const BY_KIND = {
  properties: { include: { type: "object", additionalProperties: { type: "array", items: { type: "string" } } } },
};

interface PickerProps {
  operations: Operation[];
  chosen: string[];
  choose: (routes: string[]) => void;
}

function Picker({ operations, chosen, choose }: PickerProps): ReactNode {
  const [words, setWords] = useState("");
  const shown = operations.filter(({ route, about }) => matchesWords(words, route, about));
  const isChosen = new Set(chosen);
  const toggle = (route: string): void =>
    choose(isChosen.has(route) ? chosen.filter((each) => each !== route) : [...chosen, route]);
  return (
    <fieldset className="picker">
      <legend>Operations</legend>
      <p className="hint">
        {chosen.length > 0
          ? `${number(chosen.length)} of ${number(operations.length)} become tools.`
          : "With none ticked, they all become tools."}
      </p>
      <div className="row">
        <input
          type="search"
          aria-label="Search the operations"
          placeholder="Search the operations"
          value={words}
          onChange={({ target }) => setWords(target.value)}
          onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
        />
        <button type="button" onClick={() => choose([...new Set([...chosen, ...shown.map(({ route }) => route)])])}>
          Tick these {number(shown.length)}
        </button>
        <button type="button" onClick={() => choose([])}>
          Untick all
        </button>
      </div>
      <Table
        label="Operations"
        rows={shown}
        keyOf={({ route }) => route}
        empty="No operation matches."
        columns={[
          {
            title: "Operation",
            cell: ({ route }) => (
              <label className="check">
                <input type="checkbox" checked={isChosen.has(route)} onChange={() => toggle(route)} />
                <code>{route}</code>
              </label>
            ),
          },
          { title: "About", cell: ({ about }) => <span className="faint">{about}</span> },
        ]}
      />
    </fieldset>
  );
}
