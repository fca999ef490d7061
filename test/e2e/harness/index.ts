export type { TestKey } from "./admin.ts";
export { type Gateway, startGateway } from "./gateway.ts";
export { type Origin, serveFetch, serveNode } from "./origin.ts";
export { Runtime, type WorkerSpec } from "./runtime.ts";
