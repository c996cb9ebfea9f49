import type { ReactNode } from "react";
import { tagOf } from "../../api/client.ts";
import { useApi, useGet } from "../../api/queries.ts";
import type { Model } from "../../api/types.ts";
import { file, files, formOf, required } from "../../forms/builders.tsx";
import { Form } from "../../forms/form.tsx";
import { Await } from "../../ui/await.tsx";
import { confirm } from "../../ui/confirm.tsx";
import { counted } from "../../ui/format.tsx";
import { installPath, Link } from "../../ui/link.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Card } from "../../ui/page.tsx";
import type { TabProps } from "./page.tsx";

const SOURCE = formOf<{ files: Record<string, string> }>({ files: files("") });
const COMPONENT = formOf<{ component: File }>({ component: required(file("Component")) });

export function Code({ install, path }: TabProps): ReactNode {
  const api = useApi();
  const { name } = path;
  const live = ({ plugin, tools, missing }: Model<"Built">): ReactNode => (
    <Notice tone="good">
      Version {plugin.version} is live, with <Link to={installPath(path)}>{counted(tools.length, "tool")}</Link>.
      {missing && ` It asks for ${missing.join(", ")}, which it has not been granted.`}
    </Notice>
  );
  const upload = async ({ component }: { component: File }): Promise<Model<"Built">> => {
    await confirm({ question: `Replace the code of ${name} with ${component.name}?`, verb: "Replace" });
    return api("PUT /plugins/authored/{name}", { path: { name }, body: component, seen: tagOf(install) });
  };
  return (
    <Await loaded={useGet("GET /plugins/authored/{name}", { path: { name } })}>
      {(code) =>
        code.files ? (
          <Card title="Code" intro="A build goes live at once. One that fails changes nothing.">
            <Form
              draft={`The code of ${name}`}
              shape={SOURCE}
              stored={{ files: code.files }}
              tag={tagOf(code)}
              verb="Build"
              submit={(value, seen) => api("POST /plugins/build", { body: { name, ...value }, seen })}
              result={live}
            />
          </Card>
        ) : (
          <Card title="Code" intro="This plugin is a compiled component. Upload another to replace it.">
            <Form shape={COMPONENT} verb="Upload" submit={upload} result={live} />
          </Card>
        )
      }
    </Await>
  );
}
