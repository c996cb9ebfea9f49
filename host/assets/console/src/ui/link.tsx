// Links that stay in the project.
import type { ReactNode } from "react";
import {
  type LinkProps,
  NavLink,
  type NavLinkProps,
  Link as RouterLink,
  type To,
  useNavigate,
  useSearchParams,
} from "react-router";
import { type Changes, changed } from "./parameters.ts";

interface Target {
  /** Without it, the link changes the parameters of this page. */
  to?: string;
  with?: Changes;
}

function useDestination(): (target: Target) => To {
  const [current] = useSearchParams();
  const onlyProject = new URLSearchParams(current.getAll("project").map((project) => ["project", project]));
  return (target) => ({ pathname: target.to, search: changed(target.to ? onlyProject : current, target.with ?? {}) });
}

export function Link({ to, with: changes, ...rest }: Target & Omit<LinkProps, "to">): ReactNode {
  return <RouterLink to={useDestination()({ to, with: changes })} {...rest} />;
}

export function SectionLink({ to, ...rest }: { to: string } & Omit<NavLinkProps, "to">): ReactNode {
  return <NavLink to={useDestination()({ to })} {...rest} />;
}

export function useGoTo(): (target: Target, state?: unknown) => void {
  const navigate = useNavigate();
  const destination = useDestination();
  return (target, state) => navigate(destination(target), { state });
}

export function installPath({ source, name }: { source: string; name: string }, tab = ""): string {
  return `/installs/of/${source}/${name}${tab && `/${tab}`}`;
}

export function InstallLink({ source, name }: { source: string; name: string }): ReactNode {
  return (
    <Link to={installPath({ source, name })}>
      {source}/{name}
    </Link>
  );
}

export function ToolLink({ name }: { name: string }): ReactNode {
  return (
    <Link to="/tools" with={{ q: name, open: name }}>
      {name}
    </Link>
  );
}

/** Anything but a web address stays text, as it may come from an upstream. */
export function OutsideLink({ url, children }: { url: string; children: ReactNode }): ReactNode {
  if (!/^https?:\/\//i.test(url)) return <span>{url}</span>;
  return (
    <a href={url} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}
