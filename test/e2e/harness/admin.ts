import { randomBytes } from "node:crypto";

export interface TestKey {
  id: string;
  key: string;
  org: string;
  headers: { authorization: string };
}

export interface AdminClient {
  /** Calls the admin API at a path such as `/keys`. Returns its JSON, and throws unless the status is 2xx. */
  admin<Reply = Record<string, unknown>>(method: string, path: string, body?: unknown): Promise<Reply>;
  /** Issues a key, in an organization of its own unless `fields` names one. */
  createKey(fields?: Record<string, unknown>): Promise<TestKey>;
}

export function adminClient(url: string, adminToken: string): AdminClient {
  async function admin<Reply>(method: string, path: string, body?: unknown): Promise<Reply> {
    const response = await fetch(`${url}/_headgate/api${path}`, {
      method,
      headers: { authorization: `Bearer ${adminToken}`, "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path} answered ${response.status}: ${text}`);
    return text && JSON.parse(text);
  }

  async function createKey(fields: Record<string, unknown> = {}): Promise<TestKey> {
    const request = { name: "Test key", org: `org-${randomBytes(6).toString("hex")}`, ...fields };
    const { id, key } = await admin<{ id: string; key: string }>("POST", "/keys", request);
    return { id, key, org: request.org, headers: { authorization: `Bearer ${key}` } };
  }

  return { admin, createKey };
}
