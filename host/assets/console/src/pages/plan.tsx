import type { ReactNode } from "react";
import { HostText } from "../ui/notice.tsx";

/** What a dry run has found, by heading. A heading with nothing under it is left out. */
export function Sentences({ of }: { of: Record<string, string[] | undefined> }): ReactNode {
  return Object.entries(of).map(
    ([heading, sentences = []]) =>
      sentences.length > 0 && (
        <div key={heading}>
          <strong>{heading}</strong>
          <ul>
            {[...new Set(sentences)].map((each) => (
              <li key={each} className="prose">
                <HostText>{each}</HostText>
              </li>
            ))}
          </ul>
        </div>
      ),
  );
}
