// The screen and the changed files of a pool's agent. They are asked for apart, so that the page waits for no machine.

function textNode(name, textContent, className = "") {
  return Object.assign(document.createElement(name), { textContent, className });
}

function showScreen({ text, problem }) {
  const box = document.getElementById("screen");
  const words = text || problem;
  const isSelected = !getSelection().isCollapsed && box.contains(getSelection().anchorNode);
  if (box.textContent === words || isSelected) return;
  const followsTheEnd = box.scrollTop + box.clientHeight >= box.scrollHeight - 4;
  box.textContent = words;
  if (followsTheEnd) box.scrollTop = box.scrollHeight;
}

function showFiles({ rows = [], more, problem }) {
  const items = rows.map(({ path, added, deleted, is_untracked }) => {
    const item = document.createElement("li");
    item.append(textNode("span", path));
    if (added === null) item.append(textNode("span", is_untracked ? "new" : "binary", "dim"));
    else item.append(textNode("ins", `+${added}`), textNode("del", `−${deleted}`));
    return item;
  });
  const remark = problem || (more ? `And ${more} more.` : rows.length ? "" : "It has changed no file.");
  document.getElementById("files").replaceChildren(...items, ...(remark ? [textNode("li", remark, "dim")] : []));
}

repeat(async () => {
  const id = main.querySelector("[data-glance]")?.dataset.glance;
  if (!id) return;
  const answer = await post("/glance", { id }).catch(() => ({ error: { message: "The service does not answer.", next_step: "" } }));
  if (!main.querySelector("[data-glance]")) return;
  const failed = answer.error && { problem: `${answer.error.message} ${answer.error.next_step}` };
  showScreen(failed || answer.screen);
  showFiles(failed || answer.files);
}, 0);
