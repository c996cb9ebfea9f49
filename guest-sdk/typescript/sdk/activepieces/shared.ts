// Stands in for the parts of @activepieces/shared that actions use.

/** An enum whose every member is its own name. These only label a piece in a catalogue. */
const labels: Record<string, string> = new Proxy({}, { get: (_, name) => String(name) });

export {
  labels as AppConnectionType,
  labels as ExecutionType,
  labels as MarkdownVariant,
  labels as PieceCategory,
  labels as TriggerStrategy,
  labels as WebhookHandshakeStrategy,
  labels as WebhookRenewStrategy,
};

export const isNil = (value: unknown): value is null | undefined => value === null || value === undefined;
export const isNotUndefined = (value: unknown): boolean => value !== undefined;
export const isString = (value: unknown): value is string => typeof value === "string";
export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export function isEmpty(value: unknown): boolean {
  return isNil(value) || value === "" || (typeof value === "object" && Object.keys(value).length === 0);
}

export function assertNotNullOrUndefined(value: unknown, name: string): void {
  if (isNil(value)) throw new Error(`${name} is null or undefined`);
}

export function pickBy<T>(object: Record<string, T>, keep: (value: T, key: string) => boolean): Record<string, T> {
  return Object.fromEntries(Object.entries(object).filter(([key, value]) => keep(value, key)));
}

export function spreadIfDefined<T>(key: string, value: T | null | undefined): Record<string, T> {
  return isNil(value) ? {} : { [key]: value };
}

export async function tryCatch<T>(work: () => Promise<T>): Promise<{ data: T | null; error: unknown }> {
  try {
    return { data: await work(), error: null };
  } catch (error) {
    return { data: null, error };
  }
}
