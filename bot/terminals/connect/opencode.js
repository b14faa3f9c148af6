// Written by `coordinator connect opencode`, which puts `link` above this line.
import { execFile } from "node:child_process";
import { appendFile, mkdir } from "node:fs/promises";

// In the form of Claude Code's hooks. A failure here must not stop a turn.
const record = (session, entry) =>
  mkdir(link.logs, { recursive: true, mode: 0o700 })
    .then(() => appendFile(`${link.logs}/${session}.jsonl`, `${JSON.stringify(entry)}\n`, { mode: 0o600 }))
    .catch(() => {});

const readContext = (cwd) =>
  new Promise((resolve) => {
    const [program, ...args] = link.context;
    execFile(program, args, { cwd, timeout: 10_000 }, (error, out) => resolve(error ? "" : out.trim())).stdin?.end();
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
  return {
    config: async (config) => {
      config.mcp = { ...config.mcp, [link.server]: { type: "local", command: link.mcp } };
      if (link.allowed.length) allowReporting(config);
    },
    "chat.message": ({ sessionID }, { parts }) =>
      record(sessionID, { hook_event_name: "UserPromptSubmit", prompt: parts.filter(({ type }) => type === "text") }),
    event: async ({ event }) => {
      if (event.type === "session.idle") await record(event.properties.sessionID, { hook_event_name: "Stop" });
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (!contexts.has(sessionID)) contexts.set(sessionID, readContext(directory));
      const context = await contexts.get(sessionID);
      if (context) system.push(context);
    },
  };
};
