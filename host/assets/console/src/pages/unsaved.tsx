import type { ReactNode } from "react";
import { useUnsavedWork } from "../forms/drafts.ts";
import { Discard } from "../forms/form.tsx";
import { readable } from "../ui/diff.tsx";
import { Card, Page } from "../ui/page.tsx";
import { LongText } from "../ui/value.tsx";

export function Unsaved(): ReactNode {
  const work = useUnsavedWork();
  return (
    <Page
      title="Unsaved work"
      intro="This tab keeps what you have typed until you save or discard it. A reload drops only secrets and chosen components."
    >
      {work.length === 0 && <p className="empty">Everything is saved.</p>}
      {work.map(([key, { title, page, value, storable }]) => (
        <Card
          key={key}
          title={title}
          actions={
            <>
              <a className="button primary" href={page}>
                Go on with it
              </a>
              <Discard draftKey={key} />
            </>
          }
        >
          <LongText text={readable(storable?.() ?? value)} />
        </Card>
      ))}
    </Page>
  );
}
