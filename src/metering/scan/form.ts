import type { ByteRange } from "./json.ts";

/** One field of a multipart form. Its range is that of its content. */
export interface FormPart extends ByteRange {
  readonly name: string;
  readonly isFile: boolean;
  readonly mediaType: string;
}

const MAX_PARTS = 1000;
const MAX_HEADER_BYTES = 2048;
const MAX_HEADERS = 16;
/** The standard allows 70. */
const MAX_BOUNDARY_CHARS = 200;
const CARRIAGE_RETURN = 0x0d;
const BLANK_LINE = "\r\n\r\n";

const CONTENT_TYPE =
  /^multipart\/form-data\s*;(?:\s*charset=[\w-]+\s*;)?\s*boundary=(?:"([^"\\]+)"|([^\s";]+))(?:\s*;\s*charset=[\w-]+)?\s*$/i;
const DISPOSITION =
  /^content-disposition: *form-data; *name=(?:"([^"\\]*)"|([\w.-]+))((?:; *filename\*?=(?:"[^"]*"|[^";]*))*)$/i;
const utf8 = new TextDecoder();

/**
 * Finds the fields of a multipart form in place, where `Response.formData` would copy them. Undefined for any other
 * body, and for a form that two parsers could split differently.
 */
export function readForm(body: Uint8Array, contentType: string): FormPart[] | undefined {
  const [, quoted, bare] = CONTENT_TYPE.exec(contentType) ?? [];
  const boundary = quoted ?? bare;
  if (boundary === undefined || boundary.length > MAX_BOUNDARY_CHARS) return undefined;
  // A buffer's search is native, so that no choice of bytes makes it much slower than reading them.
  const form = Buffer.from(body.buffer, body.byteOffset, body.length);
  const delimiter = Buffer.from(`\n--${boundary}`);
  let start = delimiter.length - 1;
  if (!form.subarray(0, start).equals(delimiter.subarray(1))) return undefined;

  const parts: FormPart[] = [];
  for (let at = form.indexOf(delimiter); at >= 0; at = form.indexOf(delimiter, start)) {
    const part = form[at - 1] === CARRIAGE_RETURN && readPart(form, start, at - 1);
    if (!part || parts.push(part) > MAX_PARTS) return undefined;
    start = at + delimiter.length;
  }
  const isClosed = body.length - start <= MAX_HEADER_BYTES && /^--\s*$/.test(utf8.decode(body.subarray(start)));
  return isClosed ? parts : undefined;
}

function readPart(body: Buffer, start: number, end: number): FormPart | undefined {
  const head = body.subarray(start, Math.min(end, start + MAX_HEADER_BYTES));
  const headBytes = head.indexOf(BLANK_LINE);
  const [afterDelimiter, ...headers] = utf8
    .decode(head.subarray(0, Math.max(headBytes, 0)))
    .split(/\r?\n/, MAX_HEADERS + 2);
  if (headers.length > MAX_HEADERS) return undefined;
  const [disposition = "", ...others] = headers.filter((header) => /content-disposition/i.test(header));
  const [, quoted, bare, fileName] = DISPOSITION.exec(disposition) ?? [];
  const name = quoted ?? bare;
  if (afterDelimiter !== "" || others.length > 0 || name === undefined) return undefined;
  const mediaType = headers.find((header) => /^content-type:/i.test(header))?.replace(/^[^:]*: */, "") ?? "";
  return { name, isFile: Boolean(fileName), mediaType, start: start + headBytes + BLANK_LINE.length, end };
}
