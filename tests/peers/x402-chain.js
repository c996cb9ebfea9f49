// A local chain with a test token, behind the official facilitator. `/state` gives the balances.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { x402Facilitator } from "@x402/core/facilitator";
import { toFacilitatorEvmSigner } from "@x402/evm";
import { ExactEvmScheme } from "@x402/evm/exact/facilitator";
import express from "express";
import solc from "solc";
import { createWalletClient, http, publicActions } from "viem";
import { foundry } from "viem/chains";
import { listen } from "./gateway.js";
import { network, payer, relayer } from "./x402-accounts.js";

function startChain() {
  const architecture = process.arch === "x64" ? "amd64" : process.arch;
  const anvil = `node_modules/@foundry-rs/anvil-${process.platform}-${architecture}/bin/anvil`;
  // This script is killed outright, so the shell stops the chain when our pipe to it closes.
  const shell = spawn("sh", ["-c", '"$0" --host 127.0.0.1 --port 0 & read -r _; kill $!', anvil]);
  return new Promise((resolve, reject) => {
    shell.stderr.on("data", (text) => reject(new Error(`${text}`)));
    createInterface(shell.stdout).on("line", (line) => {
      if (line.startsWith("Listening on ")) resolve(`http://${line.split(" ")[2]}`);
    });
  });
}

function compileToken() {
  const sources = { token: { content: readFileSync("TestDollar.sol", "utf8") } };
  const settings = {
    viaIR: true,
    optimizer: { enabled: true },
    outputSelection: { "*": { "*": ["abi", "evm.bytecode"] } },
  };
  const output = JSON.parse(solc.compile(JSON.stringify({ language: "Solidity", sources, settings })));
  if (output.errors) throw new Error(output.errors.map((error) => error.formattedMessage).join("\n"));
  const { abi, evm } = output.contracts.token.TestDollar;
  return { abi, bytecode: `0x${evm.bytecode.object}` };
}

const transport = http(await startChain());
const client = createWalletClient({ account: relayer, chain: foundry, transport, pollingInterval: 50 }).extend(
  publicActions,
);
await client.request({ method: "anvil_setBalance", params: [relayer.address, `0x${"f".repeat(20)}`] });
const token = compileToken();
const hash = await client.deployContract({ ...token, args: [payer.address, 1_000_000n] });
const { contractAddress: asset } = await client.waitForTransactionReceipt({ hash });
const balanceOf = async (holder) =>
  Number(
    await client.readContract({
      address: asset,
      abi: token.abi,
      functionName: "balanceOf",
      args: [holder.toLowerCase()],
    }),
  );

const signer = toFacilitatorEvmSigner({ ...client, address: relayer.address });
const facilitator = new x402Facilitator().register(network, new ExactEvmScheme(signer));
const app = express().use(express.json());
for (const step of ["verify", "settle"]) {
  app.post(`/${step}`, async ({ body }, response) => {
    response.json(await facilitator[step](body.paymentPayload, body.paymentRequirements));
  });
}
app.get("/state", async ({ query }, response) => {
  response.json({ asset, payer: await balanceOf(payer.address), recipient: await balanceOf(query.recipient) });
});
console.log(await listen(createServer(app)));
