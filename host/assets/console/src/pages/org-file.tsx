import type { ReactNode } from "react";
import { isScalar, parseAllDocuments } from "yaml";
import { tagOf } from "../api/client.ts";
import { isObject, parseJson, pretty } from "../api/json.ts";
import { useApi } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { useMe } from "../app/caller.ts";
import { custom, flag, formOf, required } from "../forms/builders.tsx";
import { CodeInput } from "../forms/code-input.tsx";
import { Form } from "../forms/form.tsx";
import type { FieldProps } from "../forms/schema.ts";
import { ChooseTextFile } from "../forms/text-file.tsx";
import { Action, saveFile } from "../ui/action.tsx";
import { confirm } from "../ui/confirm.tsx";
import { counted } from "../ui/format.tsx";
import { Notice } from "../ui/notice.tsx";
import { Card, Page } from "../ui/page.tsx";
import { Sentences } from "./plan.tsx";

interface Applying {
  text: string;
  prune?: boolean;
}

function FileText(props: FieldProps): ReactNode {
  return (
    <>
      <ChooseTextFile label="From a file" take={props.set} />
      <CodeInput {...props} language="yaml" />
    </>
  );
}

const APPLYING = formOf<Applying>({
  text: required(
    custom(
      "Org file",
      FileText,
      "YAML or JSON. A secret that is written as env:NAME keeps its stored value, as the host reads no variable or file.",
    ),
  ),
  prune: flag("Delete what the file leaves out"),
});

function fileIn(text: string): Model<"ApplyRequest"> {
  const keepDigits = (_: unknown, value: unknown): unknown =>
    typeof value === "bigint" ? parseJson(`${value}`) : value;
  const [document, ...further] = parseAllDocuments(text, { intAsBigInt: true, merge: true }).filter(
    ({ contents }) => !isScalar(contents) || contents.value !== null,
  );
  const [fault] = document?.errors ?? [];
  if (fault) throw new Error(`The file is neither YAML nor JSON: ${fault.message}`);
  if (further.length > 0)
    throw new Error("The file has several documents, with `---` between them. An org file is one.");
  const file: unknown = document?.toJS({ reviver: keepDigits });
  if (!isObject(file)) throw new Error("An org file is a mapping that starts with `toolbay: 1`.");
  if ("prune" in file || "dryRun" in file)
    throw new Error("Take `prune` and `dryRun` out of the file: this page's box and its plan stand for them.");
  return file as Model<"ApplyRequest">;
}

function Plan({ plan }: { plan: Model<"Plan"> }): ReactNode {
  return (
    <Sentences
      of={{
        Changes: plan.changes.map(({ summary, details }) => [summary, ...details].join("\n")),
        Warnings: plan.warnings,
      }}
    />
  );
}

export function OrgFile(): ReactNode {
  const api = useApi();
  const { org } = useMe();
  const save = async (): Promise<void> => saveFile(`${org}.json`, new Blob([pretty(await api("GET /export"))]));
  const apply = async ({ text, prune = false }: Applying): Promise<Model<"Plan">> => {
    const file = { ...fileIn(text), prune };
    const plan = await api("POST /apply", { body: { ...file, dryRun: true } });
    if (plan.changes.length === 0) return plan;
    await confirm({
      question: `Make ${counted(plan.changes.length, "change")}?`,
      verb: "Apply",
      isDangerous: prune,
      detail: <Plan plan={plan} />,
    });
    return api("POST /apply", { body: { ...file, dryRun: false }, seen: tagOf(plan) });
  };
  const outcome = (plan: Model<"Plan">): ReactNode => (
    <Notice tone="good">
      <p>{plan.changes.length > 0 ? "It is applied." : "The org is as the file says already."}</p>
      <Plan plan={plan} />
    </Notice>
  );
  return (
    <Page
      title="Org file"
      intro="One file holds the org's installs, activation, rules and limits, and none of its secrets."
      actions={<Action run={save}>Export</Action>}
    >
      <Card
        title="Apply a file"
        intro="You see the plan before anything changes. It is then applied whole, or not at all."
      >
        <Form draft="The org file to apply" shape={APPLYING} verb="See the plan" submit={apply} result={outcome} />
      </Card>
    </Page>
  );
}
