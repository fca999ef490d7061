const JSON_TEXT = /"(?:[^"\\\p{Cc}]|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*"/u;
const ITEM = new RegExp(`${JSON_TEXT.source}|[^\\s,;]+`, "gu");
const BULLET = /^[ \t]*(?:[-*•]|\d+[.)])[ \t]+/gm;

/** A whole address, or a piece of a JSON object. */
const NO_ITEM = /^['`“‘]?https?:\/\/|^[{}:]|[{}]$/i;

/** Reads a list as people paste one: in lines or bullets, with commas or spaces, or as JSON. Double quotes keep an item whole. */
export function parseItems(typed: string): string[] {
  return piecesOf(typed).map((piece) =>
    JSON_TEXT.exec(piece)?.[0] === piece ? JSON.parse(piece) : piece.replace(/^['`“‘](.+)['`”’]$/, "$1"),
  );
}

/** What to say if a list of ids seems to hold something else. */
export function doubtAboutIds(typed: string): string | undefined {
  const stray = piecesOf(typed).find((piece) => NO_ITEM.test(piece));
  return stray && `has ${stray}, which does not look like an id. Give only the ids, or put this one in double quotes`;
}

/** Writes an id so that `parseItems` reads it back. */
export function idText(id: string): string {
  return /^\w[\w.-]*(?<!\.)$/.test(id) ? id : JSON.stringify(id);
}

function piecesOf(typed: string): string[] {
  const inner = typed.trim().replace(/^\[(.*)\]$/s, "$1");
  return inner.replace(BULLET, "").match(ITEM) ?? [];
}
