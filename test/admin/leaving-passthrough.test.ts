import { describe, expect, it } from "vitest";
import { jump, useStoppedClock } from "../support/clock.ts";
import { openGateway, uniqueName } from "../support/gateway.ts";
import { DAY } from "../support/keys.ts";
import { chargingOrigin, chatOf, METERING } from "../support/quotas.ts";
import { storedObject } from "../support/storage.ts";

useStoppedClock();

/** A customer whose key is seen in passthrough, and then imported into an organization. */
function openCustomer() {
  const options = { origin: chargingOrigin };
  const passthrough = openGateway({ ...METERING, auth: "passthrough" }, options);
  const managed = openGateway({ ...METERING, importedKeys: true }, options);
  const [secret, org] = [uniqueName("sk"), uniqueName("org")];
  const read = async (path) => (await managed.admin("GET", path)).body;
  const collect = () => managed.admin("POST", "/usage/collect", {});
  return {
    passthrough,
    managed,
    org,
    read,
    async spend(gateway, tokens) {
      const response = await gateway.clientFor(secret).fetch("/v1/chat", { json: chatOf(1000, tokens) });
      await response.text();
      expect(response.status).toBe(200);
      await gateway.objects.idle();
      await collect();
    },
    async import(fields = {}) {
      const { body } = await managed.admin("POST", "/keys/import", { keys: [{ key: secret, org, ...fields }] });
      await collect();
      return body.results[0].id;
    },
    tokensOf: async (path) => (await read(path)).days.reduce((sum, { tokens }) => sum + tokens, 0),
  };
}

describe("a key that leaves passthrough", () => {
  it.each(["", "&sort=tokens"])("is listed once in that month, with all its use (%s)", async (sort) => {
    const customer = openCustomer();
    await customer.spend(customer.passthrough, 10);
    const id = await customer.import();
    await customer.spend(customer.managed, 20);
    const { keys } = await customer.read(`/keys?org=${customer.org}${sort}`);
    expect(keys).toMatchObject([{ id, thisMonth: { tokens: 30 } }]);
  });

  it("has its imported usage reported once", async () => {
    const customer = openCustomer();
    const before = await customer.tokensOf("/usage/days");
    await customer.spend(customer.passthrough, 10);
    jump(DAY);
    const id = await customer.import({ usedTokens: 5000 });
    await customer.spend(customer.managed, 20);
    expect((await customer.tokensOf("/usage/days")) - before).toBe(await customer.tokensOf(`/keys/${id}/usage`));
  });

  it("is erased with what it used as an organization by itself", async () => {
    const customer = openCustomer();
    const before = await customer.tokensOf("/usage/days");
    await customer.spend(customer.passthrough, 10);
    const id = await customer.import();
    await customer.managed.admin("PATCH", `/orgs/${id}`, { resetDay: 9 });
    await customer.spend(customer.managed, 20);

    expect((await customer.managed.admin("DELETE", `/orgs/${customer.org}`)).body).toMatchObject({ keys: 1 });
    expect(await customer.tokensOf("/usage/days")).toBe(before);
    expect((await customer.read(`/orgs?q=${id}`)).orgs).toEqual([]);
    expect(JSON.stringify(await storedObject("HEADGATE_ORGANIZATION", id).rows())).not.toContain("resetDay");
  });

  it("is erased with its organization from its import on", async () => {
    const customer = openCustomer();
    const id = await customer.import();
    await customer.spend(customer.passthrough, 10);
    expect((await customer.passthrough.admin("DELETE", `/orgs/${customer.org}`)).body).toMatchObject({
      isDone: true,
      keys: 1,
    });
    expect(await customer.read(`/keys/${id}`)).toMatchObject({ code: "key_not_found" });
  });
});
