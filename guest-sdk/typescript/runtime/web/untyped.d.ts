declare module "undici/lib/*";
declare module "core-js/*";
declare module "event-target-shim" {
  export function getEventAttributeValue(target: EventTarget, type: string): unknown;
  export function setEventAttributeValue(target: EventTarget, type: string, handler: unknown): void;
  export function setErrorHandler(handler: (error: unknown) => void): void;
  export function setWarningHandler(handler: () => void): void;
}
