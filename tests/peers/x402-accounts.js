// Accounts on the local chain, whose keys are hashes of their roles.
import { keccak256, toHex } from "viem";
import { privateKeyToAccount } from "viem/accounts";

export const network = "eip155:31337";
export const [payer, relayer] = ["payer", "relayer"].map((role) => privateKeyToAccount(keccak256(toHex(role))));
