// The API's types, by route. `make lint` generates description.d.ts from the host's /openapi.json.
import type { components, paths } from "../../description.d.ts";

export type Model<Name extends keyof components["schemas"]> = components["schemas"][Name];

type Method = "get" | "put" | "post" | "patch" | "delete";

/** Each operation, under a name such as `PUT /guards/{name}`. The list of tools is `GET /`. */
type Operations = {
  [Entry in {
    [Path in keyof paths]: {
      [Verb in Method]: Path extends `/v1/tools${infer Rest}`
        ? paths[Path][Verb] extends { responses: unknown }
          ? [`${Uppercase<Verb>} ${Rest extends "" ? "/" : Rest}`, paths[Path][Verb]]
          : never
        : never;
    }[Method];
  }[keyof paths] as Entry[0]]: Entry[1];
};

export type Route = keyof Operations;
export type ReadRoute = Extract<Route, `GET ${string}`>;

type JsonOf<Message> = Message extends { content: { "application/json": infer Body } } ? Body : undefined;
type Successes<Responses> = Responses[Exclude<keyof Responses, "default">];

export type ReplyOf<Name extends Route> = JsonOf<Successes<Operations[Name]["responses"]>>;

export type RequestOf<Name extends Route> = Omit<Operations[Name]["parameters"], "header" | "cookie"> & {
  /** A file goes as a WebAssembly component. */
  body?: JsonOf<NonNullable<Operations[Name]["requestBody"]>> | File;
  /** The tag of what the change was made from, or `NOTHING` if it is to make something new. */
  seen?: string;
  headers?: Record<string, string>;
};

/** A route that has no variables needs no request. */
export type Arguments<Name extends Route> =
  object extends RequestOf<Name> ? [request?: RequestOf<Name>] : [request: RequestOf<Name>];

export interface Diagnostic {
  file: string;
  line: number;
  column: number;
  message: string;
}

/** The description leaves out the members that only some refusals have. */
export interface Problem extends Pick<Model<"ProblemBody">, "code" | "detail"> {
  mayHaveRun?: boolean;
  url?: string;
  approval?: Model<"ApprovalLink">;
  errors?: { pointer: string; message: string }[];
  diagnostics?: Diagnostic[];
  calls?: Model<"ScriptCall">[];
  logs?: string[];
  source?: string;
  generated?: boolean;
}
