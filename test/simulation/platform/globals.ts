import { Invocation } from "./invocation.ts";
import type { Timer } from "./scheduler.ts";

const wallMs = (): number => Invocation.current.platform.scheduler.wallMs;

class VirtualDate extends Date {
  constructor(value: number | string = wallMs()) {
    super(value);
  }

  static override now = wallMs;
}

function clearTimer(timer: Pick<Timer, "action"> | undefined): void {
  if (timer) timer.action = undefined;
}

function repeat(action: () => void, everyMs: number): Pick<Timer, "action"> {
  const invocation = Invocation.current;
  const handle: Pick<Timer, "action"> = { action };
  const tick = (): void => {
    handle.action?.();
    if (handle.action) invocation.after(everyMs, tick);
  };
  invocation.after(everyMs, tick);
  return handle;
}

function randomUUID(): string {
  const { platform, exchange } = Invocation.current;
  const uuid = platform.random.hex(32).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  if (exchange) platform.makers.set(uuid, exchange);
  return uuid;
}

function getRandomValues(bytes: Uint8Array): Uint8Array {
  bytes.set(Buffer.from(Invocation.current.platform.random.hex(bytes.length * 2), "hex"));
  return bytes;
}

function timeoutSignal(delayMs: number): AbortSignal {
  const controller = new AbortController();
  Invocation.current.after(delayMs, () => controller.abort());
  return controller.signal;
}

/** As in workerd, a request that has ended is not woken when another request settles its promise. */
function ownedResolvers<Value>(): PromiseWithResolvers<Value> {
  const owner = Invocation.current;
  const { promise, resolve, reject } = Promise.withResolvers<Value>();
  return {
    promise,
    resolve: (value) => owner.isAlive && resolve(value),
    reject: (error) => owner.isAlive && reject(error),
  };
}

function logError(line: string): void {
  if (line.includes('"internal_error"')) Invocation.current.platform.history.errors.push(line);
}

/** What the product finds in place of the real globals. Node's own are left alone. */
export const GLOBALS = {
  Date: VirtualDate,
  setTimeout: (action: () => void, delayMs = 0) => Invocation.current.after(delayMs, action),
  setInterval: repeat,
  clearTimeout: clearTimer,
  clearInterval: clearTimer,
  crypto: { randomUUID, getRandomValues },
  console: { info() {}, warn() {}, error: logError },
  fetch: () => Promise.reject(new Error("The simulation has no network but its bindings.")),
  timeoutSignal,
  ownedResolvers,
};

/** Members of globals that are otherwise kept, and the names in `GLOBALS` that replace them. */
export const REPLACED_MEMBERS = { "AbortSignal.timeout": "timeoutSignal", "Promise.withResolvers": "ownedResolvers" };
