import { createContext } from "react";
import type { Diagnostic } from "../api/types.ts";
import type { Faults } from "./faults.ts";
import type { Schema } from "./schema.ts";

interface FormState {
  /** What references are resolved against. */
  root: Schema;
  faults: Faults;
  diagnostics?: Diagnostic[];
}

export const FormContext = createContext<FormState>({ root: {}, faults: new Map() });
