/** An origin that answers every request with an event stream, which the test writes through `streams`. */
export function eventOrigin() {
  const streams = [];
  function origin() {
    const stream = { isCancelled: false };
    const body = new ReadableStream({
      start(controller) {
        stream.send = (text) => controller.enqueue(new TextEncoder().encode(text));
        stream.end = () => controller.close();
        stream.break = () => controller.error(new Error("The connection broke."));
      },
      cancel() {
        stream.isCancelled = true;
      },
    });
    streams.push(stream);
    return new Response(body, { headers: { "content-type": "text/event-stream" } });
  }
  return { origin, streams };
}

/** An origin that makes endpoints `wh_1`, `wh_2` and so on, and agrees to every other request. */
export function webhookOrigin() {
  let made = 0;
  return ({ method }) =>
    method === "POST" ? Response.json({ id: `wh_${++made}` }, { status: 201 }) : new Response(null, { status: 204 });
}

/** Reads a response as a client that keeps up would. `text` is what has arrived so far. */
export function listen(response) {
  const reader = response.body.getReader();
  const client = { text: "", leave: () => reader.cancel() };
  async function read() {
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      client.text += new TextDecoder().decode(next.value);
    }
  }
  client.ending = read().then(
    () => "ended",
    () => "broken",
  );
  return client;
}
