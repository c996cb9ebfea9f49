import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { url } from "../gateway.js";
import { EXCEPTIONS, WITH_A_COMPANY_LOGIN, WRITES } from "./writes.js";

const { paths } = await (await fetch(`${url}/openapi.json`)).json();
const writes = Object.entries(paths).flatMap(([path, methods]) =>
  Object.keys(methods)
    .filter((method) => method !== "get")
    .map((method) => `${method.toUpperCase()} ${path.replace("/v1/tools", "")}`),
);

test("each write belongs to a suite or is an exception", () => {
  assert.deepEqual(
    [...Object.values(WRITES).flat(), ...WITH_A_COMPANY_LOGIN, ...EXCEPTIONS].toSorted(),
    writes.toSorted(),
  );
});

test("the exceptions are just the writes that the console's source does not have", () => {
  const folder = new URL("../../../host/assets/console/src/", import.meta.url);
  const files = readdirSync(folder, { recursive: true }).filter((file) => /\.tsx?$/.test(file));
  const source = files.map((file) => readFileSync(new URL(file, folder), "utf8")).join("\n");
  assert.deepEqual(writes.filter((write) => !source.includes(`"${write}"`)).toSorted(), EXCEPTIONS.toSorted());
});
