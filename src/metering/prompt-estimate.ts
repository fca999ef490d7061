import { type JsonSpan, type JsonWatcher, watchMembers } from "./json-scan.ts";
import { TextEstimate } from "./text-estimate.ts";

const ATTACHMENT_TOKENS = 2000;
const BINARY_MEDIA_TYPE = /^(?:data:)?(?:image\/(?!svg)|audio\/|video\/|application\/pdf)/;
const MEDIA_TYPE_BYTES = 32;
const utf8 = new TextDecoder();

/**
 * Estimates a prompt as all the text of its body, keys and numbers too, since tool schemas and token arrays are
 * prompt as well. Only attachments are left out, for a flat amount. They are known by their position, never by their
 * looks, because a data URL in a message or a tool's arguments is read by the model as text.
 */
export class PromptEstimate {
  /** Watches the body's root object. */
  readonly watcher: JsonWatcher;
  readonly #body: Uint8Array;
  readonly #text = new TextEstimate();
  #countedBytes = 0;

  constructor(body: Uint8Array) {
    this.#body = body;
    const attachment: JsonWatcher = { onEnd: (span) => span.kind !== "literal" && this.#attach(span) };
    const rawMedia: JsonWatcher = { onEnd: (span) => /string|array/.test(span.kind) && this.#attach(span) };
    // OpenAI's is a data URL, which can hold plain text. Gemini's is an object that refers to an upload.
    const fileData: JsonWatcher = {
      onEnd: (span) => (span.kind === "object" || this.#isBinaryDataUrl(span)) && this.#attach(span),
    };
    const blob = this.#watchBlob();
    const parts: JsonWatcher = { item: { member: (key) => part.member?.(key) } };
    const part = watchMembers({
      content: parts,
      parts,
      output: { ...parts, ...watchMembers({ image_url: attachment }) },
      images: { item: attachment },
      image_url: attachment,
      input_audio: attachment,
      file_id: attachment,
      file_url: attachment,
      fileData: attachment,
      file_data: fileData,
      file: watchMembers({ file_data: fileData, file_id: attachment }),
      source: blob,
      inlineData: blob,
      inline_data: blob,
    });
    this.watcher = watchMembers({
      messages: parts,
      input: parts,
      contents: parts,
      images: { item: attachment },
      image: rawMedia,
      audio: rawMedia,
    });
  }

  /** The estimate, once the body has been scanned. */
  finish(): number {
    this.#countTextUpTo(this.#body.length);
    return this.#text.tokens;
  }

  /** An object whose `data` is an attachment only if the members beside it say so: it can also be plain text. */
  #watchBlob(): JsonWatcher {
    let data: JsonSpan | undefined;
    let isBinary: boolean | undefined;
    const content: JsonWatcher = { onEnd: (span) => (data = span) };
    const mediaType: JsonWatcher = {
      onValue: (value) => (isBinary = isBinary !== false && BINARY_MEDIA_TYPE.test(String(value))),
    };
    const sourceType: JsonWatcher = {
      onValue: (value) => {
        if (value === "url" || value === "file") this.#text.addTokens(ATTACHMENT_TOKENS);
        if (value !== "base64") isBinary = false;
      },
    };
    return {
      ...watchMembers({
        data: content,
        type: sourceType,
        media_type: mediaType,
        mimeType: mediaType,
        mime_type: mediaType,
      }),
      onEnd: () => {
        if (data && isBinary) this.#attach(data);
        data = undefined;
        isBinary = undefined;
      },
    };
  }

  #isBinaryDataUrl({ start, end }: JsonSpan): boolean {
    const opening = utf8.decode(this.#body.subarray(start + 1, Math.min(end, start + MEDIA_TYPE_BYTES)));
    // Some encoders escape every slash.
    return BINARY_MEDIA_TYPE.test(opening.replace("\\/", "/"));
  }

  #attach({ start, end }: JsonSpan): void {
    this.#countTextUpTo(start);
    this.#countedBytes = end;
    this.#text.addTokens(ATTACHMENT_TOKENS);
  }

  #countTextUpTo(end: number): void {
    this.#text.addText(this.#body, this.#countedBytes, end);
    this.#countedBytes = end;
  }
}
