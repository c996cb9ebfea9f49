// As much of a browser as signing in takes: redirects, cookies, and the forms of oidc-provider.

/** Gives the last response, or the URL of a redirect that starts with `stopAt`. */
export async function browse(start, { account, stopAt } = {}) {
  const cookies = new Map();
  let [url, form] = [start];
  while (!(stopAt && url.startsWith(stopAt))) {
    const headers = { cookie: [...cookies].map((pair) => pair.join("=")).join("; ") };
    const response = await fetch(url, { redirect: "manual", headers, ...form });
    for (const cookie of response.headers.getSetCookie()) cookies.set(...cookie.split(";")[0].split("="));
    const [location, text] = [response.headers.get("location"), await response.text()];
    const prompt = text.match(/name="prompt" value="(\w+)"/)?.[1];
    if (!location && !prompt) return { ok: response.ok, text, code: text.match(/<output id="code">(.*?)</)?.[1] };
    form = prompt && { method: "POST", body: new URLSearchParams({ prompt, login: account, password: "any" }) };
    url = new URL(location ?? url, url).href;
  }
  return new URL(url);
}
