import { type ReactNode, useEffect, useId, useRef } from "react";
import { useOtherOrg } from "../app/caller.ts";
import { Link, SectionLink } from "./link.tsx";

interface Headed {
  title: string;
  intro?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

/** Below another org's heading, it has none of its own. */
export function Page({ title, intro, actions, children, isOfOrg }: Headed & { isOfOrg?: boolean }): ReactNode {
  const isEmbedded = useOtherOrg() !== undefined && !isOfOrg;
  return (
    <div className="stack loose">
      <div className="heading">
        <div>
          {!isEmbedded && (
            <>
              <title>{`${title} · toolbay`}</title>
              <h1>{title}</h1>
            </>
          )}
          {intro && <p className="faint">{intro}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </div>
      {children}
    </div>
  );
}

export function Card({ title, intro, actions, children }: Headed): ReactNode {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <div className="heading">
        <div>
          <h2 id={id}>{title}</h2>
          {intro && <p className="faint">{intro}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </div>
      {children}
    </section>
  );
}

/** The open item, beside its list. It takes the keyboard's focus, and gives it back. */
export function Panel({ title, intro, children }: Headed): ReactNode {
  const panel = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    const own = panel.current;
    own?.focus();
    return () => {
      if (document.activeElement === document.body) opener?.focus();
    };
  }, []);
  const close = (
    <Link className="button" with={{ open: undefined, new: undefined }}>
      Close
    </Link>
  );
  return (
    <div className="panel" ref={panel} tabIndex={-1}>
      <Card title={title} intro={intro} actions={close}>
        {children}
      </Card>
    </div>
  );
}

export function Split({ panel, children }: { panel: ReactNode; children: ReactNode }): ReactNode {
  return (
    <div className={panel ? "split has-panel" : "split"}>
      <div className="stack list">{children}</div>
      {panel}
    </div>
  );
}

export function Tabs({ label, tabs }: { label: string; tabs: { title: string; to: string }[] }): ReactNode {
  return (
    <nav className="tabs" aria-label={label}>
      {tabs.map(({ title, to }) => (
        <SectionLink key={to} to={to} end>
          {title}
        </SectionLink>
      ))}
    </nav>
  );
}

/** Those that have no value are left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }): ReactNode {
  const given = Object.entries(of).filter(([, value]) => value || value === 0);
  return (
    <dl className="facts">
      {given.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Text in a box, which a keyboard can scroll. */
export function Pre({ children }: { children: string }): ReactNode {
  // biome-ignore lint/a11y/noNoninteractiveTabindex: a box that scrolls has to take the focus
  return <pre tabIndex={0}>{children}</pre>;
}
