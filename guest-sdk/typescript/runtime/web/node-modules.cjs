// The little that undici's classes use of Node's modules. The build resolves each `node:` import to this file.
const { Buffer } = require("buffer/");

const isOfKind = (kind) => (value) => Object.prototype.toString.call(value) === `[object ${kind}]`;
const isArrayBuffer = isOfKind("ArrayBuffer");
const isSharedArrayBuffer = isOfKind("SharedArrayBuffer");
const isDataView = isOfKind("DataView");

const types = {
  isArrayBuffer,
  isSharedArrayBuffer,
  isDataView,
  isAnyArrayBuffer: (value) => isArrayBuffer(value) || isSharedArrayBuffer(value),
  isTypedArray: (value) => ArrayBuffer.isView(value) && !isDataView(value),
  isUint8Array: isOfKind("Uint8Array"),
  isProxy: () => false,
};

/** `node:assert` is itself a function, so the other modules' members are put on it. */
function assert(holds, message = "an assertion failed") {
  if (!holds) throw new TypeError(message);
}

module.exports = Object.assign(assert, types, {
  types,
  Buffer,
  Blob,
  File,
  inspect: Object.assign((value) => String(value), { custom: Symbol.for("nodejs.util.inspect.custom") }),
  randomInt: (low, high) => low + Math.floor(Math.random() * (high - low)),
  // These read the fields of web-streams-polyfill.
  isDisturbed: (stream) => stream._disturbed === true,
  isErrored: (stream) => stream._state === "errored",
  getEventListeners: () => [],
  Transform: Object,
  process: { env: {}, version: "", versions: { node: "20.0.0" }, emitWarning: console.warn },
});
