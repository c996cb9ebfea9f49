import { Store } from "../store.ts";
import { isObject, parseJson } from "./json.ts";
import type { Arguments, Problem, ReplyOf, Route } from "./types.ts";

export const NOTHING = "*";
const KEY_ITEM = "key";

export class Refusal extends Error {
  constructor(readonly problem: Problem) {
    super(problem.detail);
  }
}

export function problemOf(error: unknown): Problem | undefined {
  return error instanceof Refusal ? error.problem : undefined;
}

/** It lasts as long as the tab. Without one, the browser may still have a session's cookie. */
export const apiKey = {
  get: (): string | null => sessionStorage.getItem(KEY_ITEM),
  set: (key: string): void => sessionStorage.setItem(KEY_ITEM, key),
  forget: (): void => sessionStorage.removeItem(KEY_ITEM),
};

/** Set by whichever request finds that the host no longer knows the caller. */
export const lostSession = new Store<Refusal | undefined>(undefined);

interface AnyRequest {
  path?: Record<string, string | number>;
  query?: Record<string, unknown>;
  body?: unknown;
  seen?: string;
  headers?: Record<string, string>;
}

function urlOf(template: string, { path = {}, query = {} }: AnyRequest): string {
  const filled = template.replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = `${path[name] ?? ""}`;
    // A browser would take these as steps along the path, and so ask another route.
    if (["", ".", ".."].includes(value)) throw new Error(`"${value}" cannot be used as a ${name} here.`);
    return encodeURIComponent(value);
  });
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null && value !== "");
  const parameters = new URLSearchParams(given.map(([name, value]) => [name, `${value}`]));
  return `v1/tools${filled === "/" ? "" : filled}${given.length > 0 ? `?${parameters}` : ""}`;
}

function headersFor(project: string | undefined, { body, seen, headers }: AnyRequest): Headers {
  const all = new Headers(headers);
  const key = apiKey.get();
  if (key) all.set("authorization", `Bearer ${key}`);
  // No project's name is changed by this, and the host refuses any text that is.
  if (project) all.set("x-project-id", project.replace(/[^ -~]|^ | $/gu, encodeURIComponent));
  if (seen) all.set(seen === NOTHING ? "if-none-match" : "if-match", seen);
  if (body !== undefined) all.set("content-type", body instanceof File ? "application/wasm" : "application/json");
  return all;
}

async function send(project: string | undefined, route: Route, request: AnyRequest): Promise<Response> {
  const [method = "", template = ""] = route.split(" ");
  const url = urlOf(template, request);
  const headers = headersFor(project, request);
  const body = request.body instanceof File ? request.body : JSON.stringify(request.body);
  const response = await fetch(url, { method, headers, body, cache: "no-store" }).catch(() => {
    const doubt = method === "GET" ? "" : " The request may have arrived, so look before you repeat it.";
    throw new Error(`The host cannot be reached.${doubt}`);
  });
  if (response.ok) return response;

  const problem: Problem | undefined = await response.json().catch(() => undefined);
  const refusal = new Refusal(
    problem?.detail ? problem : { code: "", detail: `the host answered HTTP ${response.status}` },
  );
  if (refusal.problem.code === "unauthenticated") lostSession.set(refusal);
  throw refusal;
}

const replyHeaders = new WeakMap<object, Headers>();

export function headerOf(reply: unknown, name: string): string | undefined {
  return (isObject(reply) && replyHeaders.get(reply)?.get(name)) || undefined;
}

/** What a change gives as `seen`, to be refused if that reply is outdated by then. */
export function tagOf(reply: unknown): string | undefined {
  return headerOf(reply, "etag");
}

export interface Api {
  <Name extends Route>(route: Name, ...request: Arguments<Name>): Promise<ReplyOf<Name>>;
  /** For a reply that is to be saved, and not read. */
  file<Name extends Route>(route: Name, ...request: Arguments<Name>): Promise<Blob>;
}

export function apiIn(project: string | undefined): Api {
  const ask = async (route: Route, request: AnyRequest = {}): Promise<unknown> => {
    const response = await send(project, route, request);
    const reply = response.status === 204 ? undefined : parseJson(await response.text());
    if (isObject(reply)) replyHeaders.set(reply, response.headers);
    return reply;
  };
  const file = async (route: Route, request: AnyRequest = {}): Promise<Blob> =>
    (await send(project, route, request)).blob();
  return Object.assign(ask, { file }) as Api;
}

/** The host's public URL, if people sign in there with their company's account. */
export async function loginHost(): Promise<string | null> {
  const response = await fetch(".well-known/oauth-authorization-server");
  return response.ok ? (await response.json()).issuer : null;
}
