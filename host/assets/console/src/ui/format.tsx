import type { ReactNode } from "react";
import type { Tone } from "./notice.tsx";

export const DAY_SECONDS = 86_400;

const NUMBERS = new Intl.NumberFormat();
const TIMES = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const DOLLARS = new Intl.NumberFormat(undefined, { style: "currency", currency: "USD" });

export function number(value: number): string {
  return NUMBERS.format(value);
}

export function counted(count: number, noun: string): string {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function dollars(cents: number): string {
  return DOLLARS.format(cents / 100);
}

export function bytes(count: number): string {
  const power = count < 1024 ? 0 : Math.min(3, Math.floor(Math.log2(count) / 10));
  return `${number(Math.round((10 * count) / 1024 ** power) / 10)} ${["bytes", "KiB", "MiB", "GiB"][power]}`;
}

/** A first word that may be a name stays as it is. */
export function sentence(text: string): string {
  return text.replace(/^[a-z](?=[a-z']* )/, (first) => first.toUpperCase());
}

/** The UTC day that holds that time, as 2027-03-01. */
export function dayOf(seconds: number): string {
  return new Date(seconds * 1000).toISOString().slice(0, 10);
}

export function startOfDay(day: string): number {
  return Date.parse(`${day}T00:00:00Z`) / 1000;
}

export function daysAgo(days: number): string {
  return dayOf(Date.now() / 1000 - days * DAY_SECONDS);
}

export function Time({ seconds }: { seconds?: number | null }): ReactNode {
  const time = new Date((seconds ?? Number.NaN) * 1000);
  if (Number.isNaN(time.getTime())) return <span className="faint">never</span>;
  return <time dateTime={time.toISOString()}>{TIMES.format(time)}</time>;
}

const TONES: Record<Exclude<Tone, "plain">, string[]> = {
  good: ["ok", "approved", "completed", "settled", "allow", "live", "connected", "refunded"],
  warn: [
    "pending",
    "needs_credential",
    "approve",
    "input_required",
    "deprecated",
    "unknown",
    "payment_required",
    "refund_due",
    "unspent",
    "invalid",
    "asking",
  ],
  bad: ["error", "tool_error", "failed", "failing", "unreachable", "refused", "denied", "deny", "rejected", "deleted"],
};

export function Status({ word }: { word: string }): ReactNode {
  const tone = Object.entries(TONES).find(([, words]) => words.includes(word))?.[0] ?? "plain";
  return <span className={`badge ${tone}`}>{word.replaceAll("_", " ")}</span>;
}

/** Characters that show as nothing, or that turn the text around, could make one text look like another. */
export function spelledOut(text: string): string {
  return text.replace(
    /(?![\n\t])[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}\p{Zl}\p{Zp}]/gu,
    (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`,
  );
}
