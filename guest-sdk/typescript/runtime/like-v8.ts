// What the standard leaves to each engine, and everyday code relies on.
import { prepareStackTrace } from "./call-sites.ts";
import { define } from "./globals.ts";

type Comparator = (left: unknown, right: unknown) => number;

const engineSort = Array.prototype.sort;

/** V8 asks only whether a later item goes before an earlier one, so `a < b ? -1 : 0` sorts there. */
function sort(this: unknown[], compare?: Comparator): unknown[] {
  if (typeof compare !== "function" || !Array.isArray(this) || this.includes(undefined)) {
    return engineSort.call(this, compare);
  }
  const items = [...this];
  const goesFirst = (later: number, earlier: number): boolean => compare(items[later], items[earlier]) < 0;
  const order: number[] = engineSort.call([...items.keys()], (left: number, right: number) => {
    if (left > right) return goesFirst(left, right) ? -1 : 1;
    return goesFirst(right, left) ? 1 : -1;
  });
  order.forEach((from, to) => {
    this[to] = items[from];
  });
  return this;
}

function toSorted(this: ArrayLike<unknown>, compare?: Comparator): unknown[] {
  return sort.call(Array.from(this), compare);
}

export function behaveLikeV8(): void {
  define(Array.prototype, { sort, toSorted });
  Object.assign(Error, { prepareStackTrace });
}
