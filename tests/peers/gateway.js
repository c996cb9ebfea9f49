// What the scripts here need of the toolbay that the test has started.
export const { TOOLBAY_URL: url, TOOLBAY_KEY: key } = process.env;
export const authorization = `Bearer ${key}`;

export async function api(method, path, body) {
  const response = await fetch(`${url}/v1/tools${path}`, {
    method,
    headers: { authorization },
    body: body && JSON.stringify(body),
  });
  if (!response.ok) {
    const cause = await response.json();
    throw new Error(`${method} ${path}: ${cause.detail}`, { cause });
  }
  return response.status === 204 ? undefined : response.json();
}

export async function addServerAndActivate(id, serverUrl) {
  const { status } = await api("POST", "/mcp/servers", { id, name: id, url: serverUrl });
  // Registering waits only briefly, and the suite starts all of its servers at once.
  if (status === "unreachable") await api("POST", `/installs/mcp/${id}/refresh`);
  const { tools } = await api("GET", `/installs/mcp/${id}`);
  const lists = await Promise.all(["/prompts", "/resources", "/resources/templates"].map((path) => api("GET", path)));
  const items = lists.flatMap((list) => list.items).filter((item) => item.install === id);
  await api("PUT", "/activation", { activate: [...tools, ...items.map((item) => item.name)] });
  return tools;
}

export function listen(server) {
  return new Promise((resolve) => {
    server.listen(0, "127.0.0.1", () => resolve(`http://127.0.0.1:${server.address().port}`));
  });
}
