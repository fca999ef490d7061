import { expect, it } from "vitest";
import { ALL_APIS } from "../../src/metering/apis/list.ts";

it.each([
  ["usage figure", (api) => api.usage],
  ["event type", (api) => api.eventRoles],
  ["member of a request", (api) => api.requestMembers],
  ["member of a reply", (api) => api.replyMembers("unknown")],
])("has no %s that two APIs define, since one would hide the other", (_, tableOf) => {
  const names = ALL_APIS.flatMap((api) => Object.keys(tableOf(api) ?? {}));
  expect(names.filter((name, at) => names.indexOf(name) !== at)).toEqual([]);
});
