import { type ReactNode, useEffect, useRef, useState } from "react";
import { Outlet, useLocation, useSearchParams } from "react-router";
import { apiIn, apiKey, problemOf } from "../api/client.ts";
import { useGet } from "../api/queries.ts";
import { discardAllDrafts, useUnsavedWork } from "../forms/drafts.ts";
import { Action } from "../ui/action.tsx";
import { ConfirmDialog, confirm } from "../ui/confirm.tsx";
import { counted } from "../ui/format.tsx";
import { Link, SectionLink } from "../ui/link.tsx";
import { Failure } from "../ui/notice.tsx";
import { Page } from "../ui/page.tsx";
import { Toasts, toasts } from "../ui/toasts.tsx";
import { useMe } from "./caller.ts";
import { ProjectPicker } from "./project-picker.tsx";
import { mayOpen, SECTIONS } from "./routes.tsx";

export function Shell(): ReactNode {
  const { pathname } = useLocation();
  const project = useSearchParams()[0].get("project");
  const [menuAt, setMenuAt] = useState<string>();
  const isMenuOpen = menuAt === pathname;
  const main = useRef<HTMLElement>(null);
  const section = pathname.split("/")[1];

  // biome-ignore lint/correctness/useExhaustiveDependencies: a keyboard starts each section at its top
  useEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
    toasts.set([]);
  }, [section]);

  return (
    <div className="shell">
      <header>
        <button type="button" className="skip" onClick={() => main.current?.focus()}>
          Skip to the page
        </button>
        <button
          type="button"
          className="menu"
          aria-expanded={isMenuOpen}
          onClick={() => setMenuAt(isMenuOpen ? undefined : pathname)}
        >
          Menu
        </button>
        <strong className="brand">toolbay</strong>
        <ProjectPicker />
        <Account />
      </header>
      <Navigation isOpen={isMenuOpen} close={() => setMenuAt(undefined)} />
      <main ref={main} tabIndex={-1}>
        <InProject key={project} isNamed={project !== null} />
      </main>
      <Toasts />
      <ConfirmDialog />
    </div>
  );
}

/** No page opens in a project that the host refuses. */
function InProject({ isNamed }: { isNamed: boolean }): ReactNode {
  const entered = useGet("GET /me", {}, { isWanted: isNamed });
  if (!isNamed || entered.data) return <Outlet />;
  if (!entered.error) return null;
  return (
    <Page title="This project cannot be opened">
      <Failure error={entered.error}>
        <a href="#/">Go to your own project</a>
      </Failure>
    </Page>
  );
}

function Navigation({ isOpen, close }: { isOpen: boolean; close: () => void }): ReactNode {
  const me = useMe();
  const groups = Map.groupBy(
    SECTIONS.filter((section) => mayOpen(me, section)),
    (section) => section.group,
  );
  return (
    <nav aria-label="Sections" className={isOpen ? "sections open" : "sections"}>
      {[...groups].map(([group, sections]) => (
        <div key={group}>
          {group && <p className="group">{group}</p>}
          {sections.map(({ path, title, titleForMembers }) => (
            <SectionLink key={path} to={path} end={path === "/"} onClick={close}>
              {(!me.isAdmin && titleForMembers) || title}
            </SectionLink>
          ))}
        </div>
      ))}
    </nav>
  );
}

function Account(): ReactNode {
  const me = useMe();
  const unsaved = useUnsavedWork().length;
  const signOut = async (): Promise<void> => {
    const question = `Sign out, and lose ${counted(unsaved, "unsaved change")}?`;
    if (unsaved > 0) await confirm({ question, verb: "Sign out", isDangerous: true });
    if (me.grant) {
      await apiIn(undefined)("DELETE /grants/{id}", { path: { id: me.grant } }).catch((error: unknown) => {
        if (problemOf(error)?.code !== "unauthenticated") throw error;
      });
    }
    discardAllDrafts();
    apiKey.forget();
    location.reload();
  };
  return (
    <div className="row account">
      {unsaved > 0 && (
        <Link to="/unsaved" className="badge warn">
          {unsaved} unsaved
        </Link>
      )}
      <span className="faint">
        {me.user} in {me.org}
      </span>
      {(apiKey.get() || me.grant) && <Action run={signOut}>Sign out</Action>}
    </div>
  );
}
