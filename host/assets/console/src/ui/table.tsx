import { type ReactNode, useState } from "react";
import { number } from "./format.tsx";
import { Link } from "./link.tsx";
import { useParameters } from "./parameters.ts";

const ROWS_AT_A_TIME = 100;

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ReactNode;
  /** A `minor` one gives way to an open item, and on a small screen. */
  look?: "number" | "tight" | "minor";
  total?: ReactNode;
}

interface Props<Row> {
  label: string;
  rows: Row[];
  keyOf: (row: Row, index: number) => string | number;
  columns: (Column<Row> | false)[];
  empty: ReactNode;
}

export function Table<Row>({ label, rows, keyOf, columns, empty }: Props<Row>): ReactNode {
  const [shown, setShown] = useState(ROWS_AT_A_TIME);
  const open = useParameters().get("open");
  const present = columns.filter((column) => column !== false);
  if (rows.length === 0) return <p className="empty">{empty}</p>;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a box that scrolls has to take the focus
    <div className="table" tabIndex={0}>
      <table aria-label={label}>
        <thead>
          <tr>
            {present.map(({ title, look }) => (
              <th key={title} className={look}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, shown).map((row, index) => (
            <tr key={keyOf(row, index)} className={keyOf(row, index) === open ? "open" : undefined}>
              {present.map(({ title, cell, look }) => (
                <td key={title} className={look}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
        {present.some(({ total }) => total) && (
          <tfoot>
            <tr>
              {present.map(({ title, total, look }) => (
                <td key={title} className={look}>
                  {total}
                </td>
              ))}
            </tr>
          </tfoot>
        )}
      </table>
      <ShowMore shown={shown} all={rows.length} setShown={setShown} />
    </div>
  );
}

export function ShowMore({
  shown,
  all,
  setShown,
}: {
  shown: number;
  all: number;
  setShown: (count: number) => void;
}): ReactNode {
  if (shown >= all) return null;
  return (
    <button type="button" className="more" onClick={() => setShown(2 * shown)}>
      Show more ({number(shown)} of {number(all)} are shown)
    </button>
  );
}

/** For a list that the host gives a page at a time. */
export function Pager({ next }: { next?: string | null }): ReactNode {
  const isFirst = useParameters().get("cursor") === undefined;
  if (isFirst && !next) return null;
  return (
    <div className="row">
      {!isFirst && (
        <Link className="button" with={{ cursor: undefined }}>
          First page
        </Link>
      )}
      {next && (
        <Link className="button" with={{ cursor: next }} onClick={() => scrollTo(0, 0)}>
          Next page
        </Link>
      )}
    </div>
  );
}

/** The first cell of a row, which opens it. */
export function Opener({ id, children }: { id: string; children?: ReactNode }): ReactNode {
  return (
    <Link className="name" with={{ open: id, new: undefined }}>
      {children ?? id}
    </Link>
  );
}
