import { keepPreviousData, QueryClient, useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { useSearchParams } from "react-router";
import { type Api, apiIn, loginHost } from "./client.ts";
import type { ReadRoute, ReplyOf, RequestOf } from "./types.ts";

export const queryClient = new QueryClient({
  defaultOptions: {
    queries: {
      retry: false,
      networkMode: "always",
      // A page that is opened again shows what the host holds, and never what it held.
      gcTime: 0,
      // A reply's headers are found by its identity.
      structuralSharing: false,
    },
  },
});

export interface Loaded<Data> {
  data: Data | undefined;
  error: Error | null;
  refetch: () => unknown;
}

interface Options {
  isWanted?: boolean;
  /** Keeps the last page of a list on view while the next one loads. */
  keepsPrevious?: boolean;
  refreshMs?: number;
  /** It cannot change, so it is read once. */
  isSettled?: boolean;
}

/** Its requests go to the project that was on show when it was got, however long a change takes. */
export function useApi(): Api {
  const project = useSearchParams()[0].get("project") ?? undefined;
  return useMemo(() => apiIn(project), [project]);
}

export function useLoad<Data>(key: unknown[], load: () => Promise<Data>, options: Options = {}): Loaded<Data> {
  const project = useSearchParams()[0].get("project");
  return useQuery({
    queryKey: [project, ...key],
    queryFn: load,
    enabled: options.isWanted,
    placeholderData: options.keepsPrevious ? keepPreviousData : undefined,
    refetchInterval: options.refreshMs,
    staleTime: options.isSettled ? "static" : 0,
  });
}

export function useGet<Name extends ReadRoute>(
  route: Name,
  request?: RequestOf<Name>,
  options?: Options,
): Loaded<ReplyOf<Name>> {
  const ask = useApi() as (route: Name, request?: RequestOf<Name>) => Promise<ReplyOf<Name>>;
  return useLoad([route, request ?? {}], () => ask(route, request), options);
}

export function useLoginHost(): string | null | undefined {
  return useLoad(["login host"], loginHost).data;
}
