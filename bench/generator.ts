import { once } from "node:events";
import { connect, type Socket } from "node:net";

/** Requests to send in rotation, and what each reply must look like. Any other reply ends the run. */
export interface Traffic {
  requests: string[];
  status: number;
  /** A limiter that fails open answers fast and without its headers. */
  headers: string[];
  minBodyBytes?: number;
}

export interface Turn {
  replies: number;
  perSecond: number;
  latenciesMs: number[];
  /** The share of one core that this generator used. Near 1, it would be measuring itself. */
  generatorLoad: number;
}

const LAST_CHUNK = "\r\n0\r\n\r\n";
const STALLED_MS = 30_000;

/** Keeps one request in flight on each connection for `durationMs`. Raw sockets, since an HTTP client costs more than the server. */
export async function drive(url: string, traffic: Traffic, connections: number, durationMs: number): Promise<Turn> {
  const { hostname, port } = new URL(url);
  const sockets = Array.from({ length: connections }, () =>
    connect({ host: hostname, port: Number(port), noDelay: true }),
  );
  const requests = traffic.requests.map((request) => Buffer.from(request));
  const verify = verifier(traffic, durationMs);
  const latenciesMs: number[] = [];
  let sent = 0;

  try {
    await Promise.all(sockets.map((socket) => once(socket, "connect")));
    const cpuBefore = process.cpuUsage();
    const startedAt = performance.now();
    await Promise.all(
      sockets.map(async (socket) => {
        const exchange = exchanger(socket);
        for (let sentAt = performance.now(); sentAt - startedAt < durationMs; sentAt = performance.now()) {
          verify(await exchange(requests[sent++ % requests.length] as Buffer));
          latenciesMs.push(performance.now() - sentAt);
        }
      }),
    );
    const elapsedMs = performance.now() - startedAt;
    const { user, system } = process.cpuUsage(cpuBefore);
    const generatorLoad = (user + system) / 1000 / elapsedMs;
    return { replies: sent, perSecond: (sent / elapsedMs) * 1000, latenciesMs, generatorLoad };
  } finally {
    for (const socket of sockets) socket.destroy();
  }
}

interface Reply {
  head: string;
  bodyBytes: number;
}

/** Returns a function that sends one request and resolves when all of its reply has come. */
function exchanger(socket: Socket): (request: Buffer) => Promise<Reply> {
  let pending = Promise.withResolvers<Reply>();
  let head: string | undefined;
  let unread = "";
  let bodyBytes = 0;
  let declaredBytes = Number.NaN;

  socket.on("data", (chunk: Buffer) => {
    if (head === undefined) {
      unread += chunk.toString("latin1");
      const headEnd = unread.indexOf("\r\n\r\n");
      if (headEnd < 0) return;
      head = unread.slice(0, headEnd);
      bodyBytes = unread.length - headEnd - 4;
      declaredBytes = Number(/^content-length: (\d+)/im.exec(head)?.[1]);
    } else {
      bodyBytes += chunk.length;
      unread = unread.slice(-LAST_CHUNK.length) + chunk.subarray(-LAST_CHUNK.length).toString("latin1");
    }
    if (bodyBytes === declaredBytes || unread.endsWith(LAST_CHUNK)) pending.resolve({ head, bodyBytes });
  });
  // Between exchanges the promise has already settled, so these only fail one that is under way.
  socket.on("error", (error) => pending.reject(error));
  socket.on("end", () => pending.reject(new Error("The runtime closed a connection.")));
  socket.setTimeout(STALLED_MS, () => pending.reject(new Error("The runtime stopped answering.")));

  return (request) => {
    pending = Promise.withResolvers();
    head = undefined;
    unread = "";
    socket.write(request);
    return pending.promise;
  };
}

function verifier({ status, headers, minBodyBytes = 1 }: Traffic, durationMs: number): (reply: Reply) => void {
  const statusLine = `HTTP/1.1 ${status}`;
  const patterns = headers.map((name) => new RegExp(`^${name}:`, "im"));
  let admissionsLeft = status === 429 ? 1 + Math.ceil(durationMs / 60_000) : 0;
  return ({ head, bodyBytes }) => {
    const statusIsRight = head.startsWith(statusLine) || (head.startsWith("HTTP/1.1 200") && admissionsLeft-- > 0);
    if (statusIsRight && bodyBytes >= minBodyBytes && patterns.every((pattern) => pattern.test(head))) return;
    throw new Error(
      `Expected ${status} with [${headers}] and ${minBodyBytes}+ bytes. Got ${bodyBytes} after:\n${head}`,
    );
  };
}
