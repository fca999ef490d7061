import { type FormPart, readForm } from "../scan/form.ts";
import { type ScanAllowance, scanJson } from "../scan/json.ts";
import { addUpload } from "./attachments.ts";
import type { RequestFindings } from "./findings.ts";
import { requestMembers } from "./members.ts";
import { PromptEstimate } from "./prompt-estimate.ts";
import { type BodyField, fieldOf, foldCase } from "./settings.ts";
import { both, type Watch } from "./watchers.ts";

/** No real request names its settings this often, and each one costs memory here and an edit later. */
const MAX_FIELDS = 64;
const MAX_FORM_VALUE_BYTES = 1024;
const utf8 = new TextDecoder();

/** The little that metering needs from a request body. */
export interface RequestOutline {
  /** Undefined for a body that is neither one JSON object nor a multipart form. */
  readonly format: "json" | "form" | undefined;
  /** The settings that were asked for. It has none if the body has no format. */
  readonly root: BodyField;
  readonly found: RequestFindings;
}

/** Reads a body in one scan, keeping only the settings that have these names. */
export function outlineRequest(
  found: RequestFindings,
  contentType: string,
  names: ReadonlySet<string>,
  allowance: ScanAllowance | undefined,
): RequestOutline {
  const form = readForm(found.body, contentType);
  if (form) return { format: "form", root: rootOf(form.map((part) => readFormPart(found, part))), found };
  const root = readJson(found, names, allowance);
  if (root) return { format: "json", root, found };
  // What looked like an attachment need not be one to whatever reads this body.
  found.prompt = new PromptEstimate(found.body);
  return { format: undefined, root: rootOf([]), found };
}

function readJson(
  found: RequestFindings,
  names: ReadonlySet<string>,
  allowance?: ScanAllowance,
): BodyField | undefined {
  let fieldCount = 0;

  function watchField(key: string, onField: (field: BodyField) => void): Watch {
    const fields: BodyField[] = [];
    return {
      member: (name) =>
        names.has(foldCase(name)) && ++fieldCount <= MAX_FIELDS
          ? watchField(name, (field) => fields.push(field))
          : undefined,
      onValue: (_, value, span) => onField(fieldOf(key, value, span, fields)),
    };
  }

  let root: BodyField | undefined;
  const settings = watchField("", (field) => (root = field));
  const isJson = scanJson(found.body, both(settings, requestMembers), found, allowance);
  return isJson && root?.span.kind === "object" && fieldCount <= MAX_FIELDS ? root : undefined;
}

function readFormPart(found: RequestFindings, part: FormPart): BodyField {
  const { name, isFile, mediaType, start, end } = part;
  const value = end - start > MAX_FORM_VALUE_BYTES ? undefined : utf8.decode(found.body.subarray(start, end));
  if (isFile) addUpload(found, mediaType, part);
  const key = name.replace(/\[\d*\]$/, "");
  if (/^models?$/i.test(key)) found.addModel(value, "main");
  if (key === "user" && !isFile) found.addUser(key, value, part);
  if (/^file_ids?$/i.test(key)) found.addStoredInput(value);
  if (/^(?:file_)?url$/i.test(key)) found.hasOutsideInput = true;
  return fieldOf(key, value === "false" ? false : value, { kind: "string", start, end, size: 0 });
}

function rootOf(fields: readonly BodyField[]): BodyField {
  return fieldOf("", undefined, { kind: "object", start: 0, end: 0, size: fields.length }, fields);
}
