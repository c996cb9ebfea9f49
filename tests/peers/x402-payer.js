// Pays for one call with the official client, in the token given, and then sends the same payment again.
import { ExactEvmScheme } from "@x402/evm/exact/client";
import { decodePaymentResponseHeader, wrapFetchWithPayment, x402Client } from "@x402/fetch";
import { authorization, url } from "./gateway.js";
import { network, payer } from "./x402-accounts.js";

const client = new x402Client().register(network, new ExactEvmScheme(payer));
client.setSpendControls({ allowedAssets: [{ network, asset: process.argv[2] }] });

let lastRequest;
const paying = wrapFetchWithPayment((request) => {
  lastRequest = request.clone();
  return fetch(request);
}, client);
const response = await paying(`${url}/v1/tools/call`, {
  method: "POST",
  headers: { authorization },
  body: JSON.stringify({ name: "math_get-sum", arguments: { a: 2, b: 3 } }),
});
const body = await response.json();
if (!response.ok) throw new Error(body.detail);
const receipt = decodePaymentResponseHeader(response.headers.get("payment-response"));
console.log(JSON.stringify({ body, receipt, replayed: (await fetch(lastRequest)).status }));
