import type { Child, FC } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { thousands } from "../../core/text.ts";
import { useRequest } from "../page-request.ts";
import { Card, Empty, type Parent, Time } from "./blocks.tsx";
import { Anchor } from "./links.tsx";

/** As `1,000` or `-$0.25`. A column of these is aligned to the right. */
const FIGURE = /^-?\$?[\d,.]+$/;

export type CellOf<Row> = (row: Row) => Child | Date;

/** By their labels. One is left out if it is `false`, or if no row has anything in it. */
export type ColumnsOf<Row> = Readonly<Record<string, CellOf<Row> | false>>;

interface TableProps<Row> {
  readonly rows: readonly Row[];
  readonly columns: ColumnsOf<Row>;
  /** Further columns that the data decides, whose labels may repeat. */
  readonly more?: readonly (readonly [label: string, cell: CellOf<Row>])[];
  /** Stands in its place if there is no row. */
  readonly ifEmpty?: string;
}

/** On a phone each row becomes a block, in which a cell shows its column's label. */
export function Table<Row>({ rows, columns, more = [], ifEmpty }: TableProps<Row>): JSX.Element | null {
  if (rows.length === 0) return ifEmpty ? <p class="muted">{ifEmpty}</p> : null;
  const shown = [...Object.entries(columns), ...more].flatMap(([label, cell]) => {
    const values = cell ? rows.map(cell).map((value) => (typeof value === "number" ? thousands(value) : value)) : [];
    const isFigures = values.every((value) => !value || (typeof value === "string" && FIGURE.test(value)));
    return values.some(Boolean) ? [{ label, align: isFigures ? "number" : undefined, values }] : [];
  });
  return (
    <table>
      <thead>
        <tr>
          {shown.map(({ label, align }) => (
            <th scope="col" class={align}>
              {label}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((_, index) => (
          <tr>
            {shown.map(({ label, align, values }) => (
              <td data-label={label} class={align}>
                <div>{written(values[index])}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** Text may be a customer's, and must not reorder what is around it. */
function written(value: Child | Date): Child {
  if (value instanceof Date) return <Time at={value.toISOString()} />;
  return value && typeof value === "string" ? <bdi>{value}</bdi> : value;
}

/** It is left out if it has nothing to show. */
export function TableCard<Row>(props: TableProps<Row> & { title?: string; aside?: Child }): JSX.Element | null {
  const table = Table(props);
  return table && <Card {...props}>{table}</Card>;
}

type PagerProps = { nextCursor: string | null; isByAge?: boolean };

export const Pager: FC<PagerProps> = ({ nextCursor, isByAge }) => {
  const { url, query } = useRequest();
  const page = (cursor: string) => ({ class: "button", href: url.pathname, query: { ...query.values, cursor } });
  return query.text("cursor") || nextCursor ? (
    <nav class="actions pager" aria-label="Pages">
      {query.text("cursor") && <Anchor {...page("")} label={isByAge ? "Newest" : "First page"} />}
      {nextCursor && <Anchor {...page(nextCursor)} rel="next" label={isByAge ? "Older" : "Next page"} />}
    </nav>
  ) : null;
};

type ListingProps = PagerProps & { table: Child; none: string };

/** One page of a list. Without a `table` it says `none`, and the children say what to do about that. */
export const Paged: Parent<ListingProps> = ({ table, none, children, ...pager }) => {
  const title = pager.nextCursor ? `None so far: go on to the ${pager.isByAge ? "older ones" : "next page"}` : none;
  return (
    <>
      {table ? <Card>{table}</Card> : <Empty title={title}>{children}</Empty>}
      <Pager {...pager} />
    </>
  );
};
