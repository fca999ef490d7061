/**
 * A cell or an option that cannot be read. The message reads on from its name, and quotes the value only where its
 * shape shows that it is no secret: a key may have slipped into any column.
 */
export class BadValue extends Error {}
