export { type Gateway, startGateway, type TestKey } from "./gateway.ts";
export { type Origin, serveFetch, serveNode } from "./origin.ts";
export { Runtime, type WorkerSpec } from "./runtime.ts";
