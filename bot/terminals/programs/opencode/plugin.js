// Coordinator puts `link` above this line. That of a pool's agent has no `logs` and no `context`,
// and only that of a confined one has `unasked`.
import { execFile } from "node:child_process";
import { constants, existsSync } from "node:fs";
import { appendFile, rm } from "node:fs/promises";

// In the form of Claude Code's hooks. Only a connected agent's session has a log, which the start-up hook makes.
// A failure here must not stop a turn.
async function record(session, entry) {
  if (!link.logs) return;
  await rm(`${link.logs}/${session}.stop`, { force: true }).catch(() => {});
  const flag = constants.O_WRONLY | constants.O_APPEND;
  await appendFile(`${link.logs}/${session}.jsonl`, `${JSON.stringify(entry)}\n`, { flag }).catch(() => {});
}

// Gives what the hook printed, or nothing if it failed.
const runHook = (command, input, options) =>
  new Promise((resolve) => {
    if (!command) return resolve("");
    const hook = execFile(command[0], command.slice(1), options, (error, out) => resolve(error ? "" : out.trim()));
    hook.stdin?.on("error", () => {}).end(JSON.stringify(input));
  });

const asRules = (value) => (typeof value === "string" ? { "*": value } : { ...value });

// The last rule that matches wins, so these go before the user's own, which still hold.
function allowByDefault(config, kinds) {
  const own = asRules(config.permission);
  const unruled = kinds.filter((kind) => !(kind in own));
  for (const kind of kinds) {
    const isPartial = typeof own[kind] === "object" && !("*" in own[kind]) && !("*" in own);
    if (isPartial) own[kind] = { "*": "allow", ...own[kind] };
  }
  config.permission = { ...Object.fromEntries(unruled.map((kind) => [kind, "allow"])), ...own };
}

// These go after the user's own.
function allowReporting(config) {
  const { bash } = (config.permission = asRules(config.permission));
  if (bash !== "deny") {
    config.permission.bash = asRules(bash);
    for (const call of link.allowed) config.permission.bash[`coordinator ${call} *`] = "allow";
  }
  for (const call of link.allowed) config.permission[`${link.server}_${call}`] = "allow";
}

export const Coordinator = async ({ client, directory }) => {
  const contexts = new Map();
  const requests = new Map();
  // The dialog stays on the screen meanwhile, and the first answer wins.
  const askOwner = async ({ id, sessionID, permission, patterns, metadata }) => {
    const asking = new AbortController();
    requests.set(id, asking);
    const input = { session_id: sessionID, tool_name: permission, tool_input: { patterns, ...metadata } };
    const out = await runHook(link.permission, input, { cwd: directory, signal: asking.signal });
    requests.delete(id);
    if (!out) return;
    const { behavior, message } = JSON.parse(out).hookSpecificOutput.decision;
    const body = behavior === "allow" ? { reply: "once" } : { reply: "reject", message };
    await client._client.post({ url: `/permission/${id}/reply`, body, headers: { "Content-Type": "application/json" } });
  };
  const contextOf = (session) => {
    const start = () => runHook(link.context, { session_id: session }, { cwd: directory, timeout: 10_000 });
    if (!contexts.has(session)) contexts.set(session, start());
    return contexts.get(session);
  };
  return {
    config: async (config) => {
      config.mcp = { ...config.mcp, [link.server]: { type: "local", command: link.mcp } };
      if (link.unasked?.length) allowByDefault(config, link.unasked);
      if (link.allowed.length) allowReporting(config);
    },
    "chat.message": async ({ sessionID }, { parts }) => {
      const prompt = parts.filter(({ type }) => type === "text");
      // Not awaited, as opencode shows no sign of the turn until this returns.
      contextOf(sessionID).then(() => record(sessionID, { hook_event_name: "UserPromptSubmit", prompt }));
    },
    event: async ({ event }) => {
      if (event.type === "session.idle") await record(event.properties.sessionID, { hook_event_name: "Stop" });
      if (event.type === "permission.asked") askOwner(event.properties).catch(() => {});
      if (event.type === "permission.replied") requests.get(event.properties.requestID)?.abort();
    },
    "tool.execute.before": async ({ sessionID, tool }, { args }) => {
      if (link.logs && existsSync(`${link.logs}/${sessionID}.stop`)) {
        throw new Error("This handoff was cancelled. Stop work on it, and end your turn.");
      }
      if (tool !== "question") return;
      const input = { session_id: sessionID, tool_name: tool, tool_input: args };
      const out = await runHook(link.permission, input, { cwd: directory, timeout: 60_000 });
      if (out) throw new Error(JSON.parse(out).hookSpecificOutput.decision.message);
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const context = await contextOf(sessionID);
      if (context) system.push(context);
    },
  };
};
