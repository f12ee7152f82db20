// `clawsup chat setup` writes this file. It passes each /clawsup command to clawsup's daemon, which decides everything.
// The call must come from the gateway's own process, since that is how the daemon tells it from an agent's command.
import { mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { request } from "node:http";
import { basename, dirname, join } from "node:path";
import { text } from "node:stream/consumers";

const LONGEST_SOCKET_PATH = 103;
const TIMEOUT_MS = 60_000;

async function post(socketPath, body) {
  const response = await new Promise((resolve, reject) => {
    const options = { socketPath, method: "POST", path: "/chat", agent: false, signal: AbortSignal.timeout(TIMEOUT_MS) };
    request(options, resolve).on("error", reject).end(JSON.stringify(body));
  });
  const answer = await text(response);
  if (response.statusCode !== 200) throw new Error(answer.trim());
  return JSON.parse(answer);
}

async function ask(socket, body) {
  if (Buffer.byteLength(socket) <= LONGEST_SOCKET_PATH) return post(socket, body);
  const short = mkdtempSync("/tmp/clawsup");
  try {
    symlinkSync(dirname(socket), join(short, "home"));
    return await post(join(short, "home", basename(socket)), body);
  } finally {
    rmSync(short, { recursive: true });
  }
}

export default {
  id: "clawsup",
  register(api) {
    const { socket } = JSON.parse(readFileSync(join(api.rootDir ?? dirname(api.source), "daemon.json"), "utf8"));
    api.registerCommand({
      name: "clawsup",
      description: "Status, incidents, approvals and restarts, for the owner",
      acceptsArgs: true,
      requireAuth: true,
      async handler({ args, channel, senderId, accountId, gatewayClientScopes }) {
        try {
          const fromClient = gatewayClientScopes !== undefined;
          return await ask(socket, { args, channel, sender: senderId, account: accountId, from_client: fromClient });
        } catch (error) {
          return { text: `clawsup's daemon did not answer (${error.code ?? error.message}). Run "clawsup install" on its machine.` };
        }
      },
    });
  },
};
