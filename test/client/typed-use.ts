import { createPacedFetch } from "../../src/client/index.ts";

/** As the OpenAI and Anthropic clients declare their `fetch` option. */
type SdkFetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

export const asGlobal: typeof fetch = createPacedFetch({ fetch });
export const asSdkOption: SdkFetch = createPacedFetch({ fetch: (input, init) => fetch(input, init) });
export const aroundSdkOption: typeof fetch = createPacedFetch({ fetch: asSdkOption });
