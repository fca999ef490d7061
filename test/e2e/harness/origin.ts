import { once } from "node:events";
import { createServer, type RequestListener, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";

export interface Origin {
  url: string;
  server: Server;
  stop(): Promise<void>;
}

/** Serves a Node handler on a free loopback port. */
export async function serveNode(handler: RequestListener): Promise<Origin> {
  // An idle connection stays open, so that no request races with its closing.
  const server = createServer({ keepAliveTimeout: 0 }, handler);
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 2048 }), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    server,
    async stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}

/** Serves a fetch handler, such as a Hono app's, on a free loopback port. */
export function serveFetch(handler: (request: Request) => Response | Promise<Response>): Promise<Origin> {
  return serveNode(getRequestListener((request) => handler(request), { overrideGlobalObjects: false }));
}
