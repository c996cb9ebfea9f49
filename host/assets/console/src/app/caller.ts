import { createContext, use } from "react";
import { useParams, useSearchParams } from "react-router";
import type { Model } from "../api/types.ts";

export interface Me extends Model<"Me"> {
  isAdmin: boolean;
  isOperator: boolean;
}

export const MeContext = createContext<Me | undefined>(undefined);

export function useMe(): Me {
  return use(MeContext) as Me;
}

export function useProject(): string {
  const own = useMe().project;
  return useSearchParams()[0].get("project") || own || "default";
}

/** The org that a SuperAdmin is looking at, on the pages below `/orgs`. */
export function useOtherOrg(): string | undefined {
  return useParams().org;
}
