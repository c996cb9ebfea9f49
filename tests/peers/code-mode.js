// Adds up the open invoices of northern customers through the official client: once with a script, and once with plain calls.
// It prints each total, and the bytes of tool lists and results that a model would have read.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { authorization, url } from "./gateway.js";

const SCRIPT = `
interface Customer { id: number; region: string }
const customers: Customer[] = (await tools.crm_customers({})).structuredContent.customers;
const northern = new Set(customers.filter(({ region }) => region === "north").map(({ id }) => id));
let total = 0;
for (let page: number | null = 1; page !== null; ) {
  const { body } = await tools.erp_listInvoices({ page });
  for (const invoice of body.invoices) if (invoice.state === "open" && northern.has(invoice.customer)) total += invoice.cents;
  page = body.next;
}
return total;`;

async function session(query, work) {
  const client = new Client({ name: "interop", version: "1" }, { versionNegotiation: { mode: process.argv[2] } });
  const options = { requestInit: { headers: { authorization } } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/v1/mcp${query}`), options));
  const { tools } = await client.listTools();
  const read = { list: Buffer.byteLength(JSON.stringify(tools)), results: 0, calls: 0 };
  const outcome = await work(async (name, args) => {
    const { content, isError } = await client.callTool({ name, arguments: args });
    if (isError) throw new Error(content[0].text);
    read.results += Buffer.byteLength(content[0].text);
    read.calls++;
    return content[0].text;
  });
  await client.close();
  return { ...outcome, ...read };
}

const script = await session("?mode=code", async (call) => ({
  signatures: await call("search_tools", { query: "invoices of customers" }),
  total: JSON.parse(await call("run_code", { code: SCRIPT })).result,
}));

const plain = await session("", async (call) => {
  const { customers } = JSON.parse(await call("crm_customers", {}));
  let total = 0;
  for (let page = 1; page !== null; ) {
    const { body } = JSON.parse(await call("erp_listInvoices", { page }));
    for (const { state, customer, cents } of body.invoices)
      if (state === "open" && customers.find(({ id }) => id === customer).region === "north") total += cents;
    page = body.next;
  }
  return { total };
});

console.log(JSON.stringify({ script, plain }));
