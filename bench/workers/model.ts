import { CHAT_EVENTS } from "../chat-stream.ts";

/** An origin that sends each event as a chunk of its own, as a model does, but without pausing. */
export default {
  async fetch(request: Request): Promise<Response> {
    await request.arrayBuffer();
    const body = new ReadableStream({
      start(controller) {
        for (const event of CHAT_EVENTS) controller.enqueue(event.slice());
        controller.close();
      },
    });
    return new Response(body, { headers: { "Content-Type": "text/event-stream" } });
  },
};
