// Written by `coordinator connect opencode`, which puts `link` above this line.
import { execFile } from "node:child_process";
import { constants } from "node:fs";
import { appendFile } from "node:fs/promises";

// In the form of Claude Code's hooks. Only a connected agent's session has a log, which the start-up hook makes.
// A failure here must not stop a turn.
const record = (session, entry) =>
  appendFile(`${link.logs}/${session}.jsonl`, `${JSON.stringify(entry)}\n`, {
    flag: constants.O_WRONLY | constants.O_APPEND,
  }).catch(() => {});

const runStartUpHook = (cwd, session) =>
  new Promise((resolve) => {
    const [program, ...args] = link.context;
    const hook = execFile(program, args, { cwd, timeout: 10_000 }, (error, out) => resolve(error ? "" : out.trim()));
    hook.stdin?.on("error", () => {}).end(JSON.stringify({ session_id: session }));
  });

// The last rule that matches wins, so these go after the user's own.
function allowReporting(config) {
  const asRules = (value) => (typeof value === "string" ? { "*": value } : { ...value });
  const { bash } = (config.permission = asRules(config.permission));
  if (bash !== "deny") {
    config.permission.bash = asRules(bash);
    for (const call of link.allowed) config.permission.bash[`coordinator ${call} *`] = "allow";
  }
  for (const call of link.allowed) config.permission[`${link.server}_${call}`] = "allow";
}

export const Coordinator = async ({ directory }) => {
  const contexts = new Map();
  const contextOf = (session) => {
    if (!contexts.has(session)) contexts.set(session, runStartUpHook(directory, session));
    return contexts.get(session);
  };
  return {
    config: async (config) => {
      config.mcp = { ...config.mcp, [link.server]: { type: "local", command: link.mcp } };
      if (link.allowed.length) allowReporting(config);
    },
    "chat.message": async ({ sessionID }, { parts }) => {
      const prompt = parts.filter(({ type }) => type === "text");
      // Not awaited, as opencode shows no sign of the turn until this returns.
      contextOf(sessionID).then(() => record(sessionID, { hook_event_name: "UserPromptSubmit", prompt }));
    },
    event: async ({ event }) => {
      if (event.type === "session.idle") await record(event.properties.sessionID, { hook_event_name: "Stop" });
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const context = await contextOf(sessionID);
      if (context) system.push(context);
    },
  };
};
