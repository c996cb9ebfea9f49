import type { ComponentType, ReactNode } from "react";
import { type RouteObject, useRouteError } from "react-router";
import { AddSource, ChooseSource } from "../pages/add/page.tsx";
import { Approval, Approvals } from "../pages/approvals.tsx";
import { Audit } from "../pages/audit.tsx";
import { Catalog } from "../pages/catalog.tsx";
import { Connect } from "../pages/connect.tsx";
import { Grants } from "../pages/grants.tsx";
import { Guards } from "../pages/guards.tsx";
import { Install } from "../pages/install/page.tsx";
import { Installs } from "../pages/installs.tsx";
import { Prompts, Resources } from "../pages/items.tsx";
import { Keys } from "../pages/keys.tsx";
import { Limits } from "../pages/limits.tsx";
import { OrgFile } from "../pages/org-file.tsx";
import { Org, Orgs } from "../pages/orgs.tsx";
import { Overview } from "../pages/overview.tsx";
import { Packages } from "../pages/packages.tsx";
import { Payments } from "../pages/payments.tsx";
import { Pins } from "../pages/pins.tsx";
import { Rules } from "../pages/rules.tsx";
import { Scripts } from "../pages/scripts.tsx";
import { Sources } from "../pages/sources.tsx";
import { Tasks } from "../pages/tasks.tsx";
import { Tools } from "../pages/tools.tsx";
import { Unsaved } from "../pages/unsaved.tsx";
import { Usage } from "../pages/usage.tsx";
import { Webhooks } from "../pages/webhooks.tsx";
import { Link } from "../ui/link.tsx";
import { Failure } from "../ui/notice.tsx";
import { Page } from "../ui/page.tsx";
import { type Me, useMe } from "./caller.ts";

type Role = "admin" | "superadmin";

interface Place {
  path: string;
  page: ComponentType;
  role?: Role;
  /** It is of no use to a key that is bound to a project or to some tools. */
  isOfWholeOrg?: boolean;
}

/** A place that is in the menu. */
interface Section extends Place {
  group: string;
  title: string;
  titleForMembers?: string;
}

export const SECTIONS: Section[] = [
  { group: "", title: "Overview", path: "/", page: Overview },
  { group: "", title: "Approvals", path: "/approvals", page: Approvals },
  { group: "Use", title: "Tools", path: "/tools", page: Tools },
  { group: "Use", title: "Prompts", path: "/prompts", page: Prompts },
  { group: "Use", title: "Resources", path: "/resources", page: Resources },
  { group: "Use", title: "Scripts", path: "/scripts", page: Scripts },
  { group: "Use", title: "Tasks", path: "/tasks", page: Tasks },
  { group: "Use", title: "Connect", path: "/connect", page: Connect },
  { group: "Set up", title: "Installs", titleForMembers: "Accounts", path: "/installs", page: Installs },
  { group: "Set up", title: "Catalog", path: "/catalog", page: Catalog, role: "admin" },
  { group: "Set up", title: "Packages", path: "/packages", page: Packages, role: "admin", isOfWholeOrg: true },
  { group: "Set up", title: "Grants", path: "/grants", page: Grants },
  { group: "Set up", title: "Org file", path: "/org-file", page: OrgFile, role: "admin" },
  { group: "Govern", title: "People and keys", path: "/keys", page: Keys, role: "admin" },
  { group: "Govern", title: "Rules", path: "/rules", page: Rules, role: "admin", isOfWholeOrg: true },
  { group: "Govern", title: "Guards and recording", path: "/guards", page: Guards, role: "admin", isOfWholeOrg: true },
  { group: "Govern", title: "Budgets and quotas", path: "/limits", page: Limits, role: "admin", isOfWholeOrg: true },
  { group: "Govern", title: "Prices and payments", path: "/payments", page: Payments, role: "admin" },
  { group: "Watch", title: "Usage", path: "/usage", page: Usage, role: "admin" },
  { group: "Watch", title: "Audit", path: "/audit", page: Audit, role: "admin" },
  { group: "Watch", title: "Webhooks", path: "/webhooks", page: Webhooks, role: "admin", isOfWholeOrg: true },
  { group: "Operate", title: "Orgs", path: "/orgs", page: Orgs, role: "superadmin", isOfWholeOrg: true },
  { group: "Operate", title: "Sources", path: "/sources", page: Sources, role: "superadmin" },
];

const OTHER_PLACES: Place[] = [
  { path: "/approvals/:id", page: Approval },
  { path: "/tools/changed", page: Pins, role: "admin" },
  { path: "/installs/add", page: ChooseSource, role: "admin" },
  { path: "/installs/add/:kind", page: AddSource, role: "admin" },
  { path: "/installs/of/:source/:name/:tab?", page: Install },
  { path: "/orgs/:org/:tab?", page: Org, role: "superadmin", isOfWholeOrg: true },
  { path: "/unsaved", page: Unsaved },
  { path: "*", page: Nowhere },
];

export function mayOpen(me: Me, { role, isOfWholeOrg }: Place): boolean {
  if (isOfWholeOrg && (me.project || me.tools)) return false;
  if (role === "superadmin") return me.isOperator;
  return role === undefined || me.isAdmin;
}

function Guarded({ place }: { place: Place }): ReactNode {
  if (mayOpen(useMe(), place)) return <place.page />;
  return (
    <Page
      title="Not for your role"
      intro={`This page needs the role ${place.role}${place.isOfWholeOrg ? ", with a key for the whole org" : ""}.`}
    />
  );
}

function Nowhere(): ReactNode {
  return (
    <Page title="There is no such page">
      <Link to="/">Go to the overview</Link>
    </Page>
  );
}

function Broken(): ReactNode {
  return (
    <Page title="This page cannot be shown" intro="What you have typed is kept.">
      <Failure error={useRouteError()} />
    </Page>
  );
}

export const ROUTES: RouteObject[] = [...SECTIONS, ...OTHER_PLACES].map((place) => ({
  path: place.path,
  element: <Guarded place={place} />,
  errorElement: <Broken />,
}));
