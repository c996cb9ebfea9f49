// Blob and File from formdata-node, with the two things of the standard that it lacks.
import { Blob, File } from "formdata-node";
import { define } from "../globals.ts";

const givenType = Object.getOwnPropertyDescriptor(Blob.prototype, "type")?.get as (this: Blob) => string;

Object.defineProperty(Blob.prototype, "type", {
  get(this: Blob): string {
    return givenType.call(this).toLowerCase();
  },
});
define(Blob.prototype, {
  async bytes(this: Blob): Promise<Uint8Array> {
    return new Uint8Array(await this.arrayBuffer());
  },
});

export default (): object => ({ Blob, File });
