// All that is used of undici's inside. Its own `fetch` needs sockets, so only its classes are taken.
// Request takes its converter of bodies from this module as it loads.
import "undici/lib/web/fetch/response.js";
import { FormData as UndiciFormData } from "undici/lib/web/fetch/formdata.js";
import { Headers as UndiciHeaders } from "undici/lib/web/fetch/headers.js";
import { Request as UndiciRequest } from "undici/lib/web/fetch/request.js";
import { fromInnerResponse, makeResponse, Response as UndiciResponse } from "undici/lib/web/fetch/response.js";
import { kState } from "undici/lib/web/fetch/symbols.js";
import type { Head } from "../operations.ts";

export const FormData: typeof globalThis.FormData = UndiciFormData;
export const Headers: typeof globalThis.Headers = UndiciHeaders;
export const Request: typeof globalThis.Request = UndiciRequest;
export const Response: typeof globalThis.Response = UndiciResponse;
export type Request = globalThis.Request;
export type Response = globalThis.Response;

/** The body's bytes, where they can be had without the cost of reading its stream. */
export function bodySourceOf(request: Request): Uint8Array | undefined {
  const { body } = Reflect.get(request, kState);
  if (body === null) return new Uint8Array();
  if (typeof body.source === "string") return new TextEncoder().encode(body.source);
  return body.source instanceof Uint8Array ? body.source : undefined;
}

/** The host adds what a head has no field for as headers whose names start with a colon. */
export function responseFrom({ status, headers, url }: Head, stream: ReadableStream | null): Response {
  const inner = makeResponse({ type: "basic", status, urlList: [new URL(url)] });
  inner.body = stream && { stream, source: null, length: null };
  for (const [name, value] of headers) {
    if (name === ":reason") inner.statusText = value;
    else if (name === ":redirected") inner.urlList.push(inner.urlList[0]);
    else inner.headersList.append(name, value, true);
  }
  return fromInnerResponse(inner, "immutable");
}
