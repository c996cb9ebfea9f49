// Stands in for @activepieces/pieces-common, over `fetch`.
import type { Action } from "./framework.ts";
import { type Field, Property, type Props } from "./properties.ts";
import { isEmpty, isNil, isObject } from "./shared.ts";

export const HttpMethod = { GET: "GET", POST: "POST", PATCH: "PATCH", PUT: "PUT", DELETE: "DELETE", HEAD: "HEAD" };
export const AuthenticationType = { BEARER_TOKEN: "BEARER_TOKEN", BASIC: "BASIC" };
export const HttpHeader = { AUTHORIZATION: "Authorization", ACCEPT: "Accept", CONTENT_TYPE: "Content-Type" };
export const MediaType = { APPLICATION_JSON: "application/json", TEXT_CSV: "text/csv" };
/** Triggers name these as they load. No trigger is ever run. */
export const DedupeStrategy = { TIMEBASED: 0, LAST_ITEM: 1 };
export const pollingHelper = {};

type Values = Record<string, unknown>;

interface HttpRequest {
  method?: string;
  url: string;
  headers?: Values;
  queryParams?: Values;
  body?: unknown;
  authentication?: { type: string; token?: string; username?: string; password?: string };
  timeout?: number;
  responseType?: "arraybuffer" | "json" | "blob" | "text";
  followRedirects?: boolean;
}

interface HttpResponse {
  status: number;
  headers: Record<string, string | string[]>;
  body: unknown;
}

export class HttpError extends Error {
  readonly request: { body: unknown };
  readonly response: { status: number; body: unknown };

  constructor(requestBody: unknown, { status, body }: HttpResponse) {
    super(JSON.stringify({ response: { status, body }, request: { body: requestBody } }));
    this.name = "HttpError";
    this.request = { body: requestBody };
    this.response = { status, body };
  }

  errorMessage(): unknown {
    return { response: this.response, request: this.request };
  }
}

function pairs(values: Values | Iterable<[string, unknown]> = {}): [string, string][] {
  const textOf = (name: string, item: unknown): string => {
    if (item instanceof Date) return item.toISOString();
    if (typeof item === "object") throw new TypeError(`\`${name}\` is an object, where a request takes only text`);
    return String(item);
  };
  const each = ([name, value]: [string, unknown]): [string, string][] =>
    [value].flat().flatMap((item) => (isNil(item) ? [] : [[name, textOf(name, item)]]));
  return (Symbol.iterator in values ? [...values] : Object.entries(values)).flatMap(each);
}

function headersOf({ authentication, headers: given }: HttpRequest): Headers {
  const headers = new Headers({ accept: MediaType.APPLICATION_JSON });
  if (authentication?.type === AuthenticationType.BASIC) {
    const credentials = Buffer.from(`${authentication.username}:${authentication.password}`);
    headers.set("authorization", `Basic ${credentials.toString("base64")}`);
  } else if (authentication) {
    headers.set("authorization", `Bearer ${authentication.token}`);
  }
  for (const [name, value] of pairs(given)) headers.set(name, value);
  return headers;
}

function bodyOf({ method = "GET", body }: HttpRequest, headers: Headers): BodyInit | undefined {
  if (isNil(body)) return undefined;
  // `fetch` refuses any other body on a GET, by name.
  if (/^(get|head)$/i.test(method) && isEmpty(body)) return undefined;
  if (body instanceof FormData) headers.delete("content-type");
  const isSentAsItIs = [FormData, URLSearchParams, Blob, ArrayBuffer].some((kind) => body instanceof kind);
  if (isSentAsItIs || ArrayBuffer.isView(body) || Symbol.asyncIterator in Object(body)) return body as BodyInit;
  if (!Array.isArray(body) && typeof body === "object" && Symbol.iterator in body)
    throw new TypeError("the body is a Map, a Set or an iterator, which JSON cannot hold");
  if (!headers.has("content-type")) headers.set("content-type", MediaType.APPLICATION_JSON);
  if (typeof body === "string") return body;
  const isForm = headers.get("content-type")?.startsWith("application/x-www-form-urlencoded");
  return isForm && isObject(body) ? new URLSearchParams(pairs(body)) : JSON.stringify(body);
}

async function read(response: Response, type: HttpRequest["responseType"] = "json"): Promise<unknown> {
  if (response.ok && (type === "arraybuffer" || type === "blob")) return Buffer.from(await response.arrayBuffer());
  const text = await response.text();
  try {
    return type === "text" ? text : JSON.parse(text);
  } catch {
    return text;
  }
}

export const httpClient = {
  /** `retries` is ignored: toolbay never repeats a request that may have run. */
  async sendRequest(request: HttpRequest): Promise<HttpResponse> {
    const url = new URL(request.url);
    const headers = headersOf(request);
    for (const [name, value] of pairs(request.queryParams)) url.searchParams.append(name, value);
    const body = bodyOf(request, headers);
    const signal = request.timeout ? AbortSignal.timeout(request.timeout) : undefined;
    const redirect = request.followRedirects === false ? "manual" : "follow";
    const options = { method: request.method, headers, body, signal, redirect, duplex: "half" } as const;
    const reply = await fetch(url, options);
    const cookies = reply.headers.getSetCookie();
    const response = {
      status: reply.status,
      headers: { ...Object.fromEntries(reply.headers), ...(cookies.length > 0 && { "set-cookie": cookies }) },
      body: await read(reply, request.responseType),
    };
    if (reply.status >= 400) throw new HttpError(request.body, response);
    return response;
  },
};

export function getAccessTokenOrThrow(auth: { access_token?: string } | undefined): string {
  if (!auth?.access_token) throw new Error("the install has no secret to use as the access token");
  return auth.access_token;
}

export const propsValidation = {
  async validateZod(
    props: Values,
    schemas: Record<string, { parseAsync(value: unknown): Promise<unknown> }>,
  ): Promise<void> {
    for (const [name, schema] of Object.entries(schemas)) await schema.parseAsync(props[name]);
  },
};

interface CustomApiCall {
  auth?: Field;
  baseUrl(auth: unknown): string;
  authMapping?(auth: unknown, propsValue: Values): Values | Promise<Values>;
  authLocation?: "headers" | "queryParams";
  name?: string | null;
  displayName?: string | null;
  description?: string | null;
  extraProps?: Props;
}

export function createCustomApiCallAction(call: CustomApiCall): Action {
  const methods = Object.values(HttpMethod).map((value) => ({ label: value, value }));
  return {
    name: call.name ?? "custom_api_call",
    displayName: call.displayName ?? "Custom API Call",
    description: call.description ?? "Send any request to this service's API",
    auth: call.auth,
    props: {
      url: Property.ShortText({ description: "A whole URL, or a path under the service's base URL", required: true }),
      method: Property.StaticDropdown({ displayName: "Method", required: true, options: { options: methods } }),
      headers: Property.Object({ displayName: "Headers" }),
      queryParams: Property.Object({ displayName: "Query parameters" }),
      body: Property.Json({ displayName: "Body" }),
      ...call.extraProps,
    },
    async run({ auth, propsValue }): Promise<HttpResponse> {
      const { url, method, headers, queryParams, body } = propsValue as unknown as HttpRequest;
      const whole = /^https?:/i.test(url) ? url : `${call.baseUrl(auth).replace(/\/$/, "")}/${url.replace(/^\//, "")}`;
      const request = { url: whole, method, headers, queryParams, body };
      const authLocation = call.authLocation ?? "headers";
      return httpClient.sendRequest({
        ...request,
        [authLocation]: { ...request[authLocation], ...(await call.authMapping?.(auth, propsValue)) },
      });
    },
  };
}
