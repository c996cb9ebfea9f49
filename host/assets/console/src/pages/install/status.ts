import type { Model } from "../../api/types.ts";

/** An install that lists its tools is still failing if its calls are. */
export function shownStatus(status: Model<"Status">, areCallsFailing: boolean | undefined): string {
  return status === "ok" && areCallsFailing ? "failing" : status;
}
