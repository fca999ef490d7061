export type { BudgetReading } from "../wire/read-limit-headers.ts";
export { createPacedFetch, type PacedFetchOptions } from "./paced-fetch.ts";
export { WaitTooLongError } from "./wait-too-long-error.ts";
