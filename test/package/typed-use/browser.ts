import { createPacedFetch, WaitTooLongError } from "headgate/client";

export const paced: typeof fetch = createPacedFetch({ fetch });
export const isTooLong = (error: unknown): boolean => error instanceof WaitTooLongError;

// @ts-expect-error
createPacedFetch({ fetsh: fetch });
