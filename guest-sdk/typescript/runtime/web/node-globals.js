// Node's globals, which the build puts in the place of those names inside undici.
export { Buffer, process } from "./node-modules.cjs";
