import type { Call, Forward } from "./call.ts";
import { discard } from "./relay.ts";

/** Nobody receives it. It only lets each control unwind as it does for any other answer. */
const CLIENT_CLOSED_REQUEST = 499;

/** The last step: has the origin answer, for as long as the client or a control's grace allows. It does not throw. */
export async function reachOrigin(call: Call, forward: Forward): Promise<Response> {
  const { departure } = call;
  if (departure?.hasLeft) return new Response(null, { status: CLIENT_CLOSED_REQUEST });
  call.outcome = "answered";
  try {
    const answering = forward(call);
    if (!departure) return await answering;

    const abandoned = new Promise<undefined>((resolve) => departure.onAbandoned(() => resolve(undefined)));
    const response = await Promise.race([abandoned, answering]);
    if (response) return response;
    call.outcome = "abandoned";
    answering.then(
      (late) => discard(late.body),
      () => undefined,
    );
    return new Response(null, { status: CLIENT_CLOSED_REQUEST });
  } catch (error) {
    call.thrown = { error };
    return new Response(null, { status: 500 });
  } finally {
    call.dropBody();
  }
}
