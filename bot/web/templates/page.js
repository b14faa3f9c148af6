// The session's key arrives in the fragment after signing in. Only this origin can read where it is kept.
if (location.hash.startsWith("#key=")) {
  localStorage.setItem("key", location.hash.slice(5));
  history.replaceState(null, "", location.pathname + location.search);
}

// ---- Keeping the page current. Nodes are changed in place, and never under the reader's hands.

const isFilled = (field) => field.value;
const inUse = (node) =>
  node.nodeType === Node.ELEMENT_NODE &&
  !node.querySelector("form[data-done]") &&
  [...node.querySelectorAll("form")].some(
    (form) => form.contains(document.activeElement) || [...form.querySelectorAll("textarea, input")].some(isFilled),
  );

function update(shown, fresh) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.matches("form") || shown.isEqualNode(fresh)) return;
  for (const { name } of [...shown.attributes]) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  const kindOf = (node) => `${node.nodeName} ${node.id || ""}`;
  const old = Map.groupBy(shown.childNodes, kindOf);
  const pairs = [...fresh.childNodes].map((child) => [old.get(kindOf(child))?.shift(), child]);
  for (const gone of [...old.values()].flat()) if (!inUse(gone)) gone.remove();
  let previous = null;
  for (const [match, child] of pairs) {
    if (match) update(match, child);
    const next = previous ? previous.nextSibling : shown.firstChild;
    previous = match || child;
    // Moving a node would take the focus from it.
    if (previous !== next && !match?.contains(document.activeElement)) shown.insertBefore(previous, next);
  }
}

let answeredAt = new Date();
async function refresh() {
  const stale = document.getElementById("stale");
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(8000) });
    if (response.status === 401) return location.reload();
    if (response.status >= 500) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    const read = [...document.querySelectorAll("main :is(h1, h2, h3, p, pre, tr, form:not(.bar))")]
      .map((node) => [node, node.getBoundingClientRect()])
      .filter(([, box]) => box.bottom > 0 && box.top < innerHeight);
    for (const part of ["main", "#notices", "title"]) update(document.querySelector(part), fresh.querySelector(part));
    const focused = read.find(([node]) => node.contains(document.activeElement));
    const [node, box] = focused || (scrollY > 0 && read.find(([each]) => each.isConnected)) || [];
    if (node) scrollBy(0, node.getBoundingClientRect().top - box.top);
    [answeredAt, stale.hidden] = [new Date(), true];
  } catch {
    stale.textContent = `The service has not answered since ${answeredAt.toLocaleTimeString()}. This page is out of date.`;
    stale.hidden = false;
  }
}

async function keepCurrent() {
  if (!document.hidden) await refresh();
  setTimeout(keepCurrent, 3000);
}
if (document.querySelector("main[data-live]")) setTimeout(keepCurrent, 3000);

// ---- Acting

async function post(path, fields) {
  const headers = { "Content-Type": "application/json", "X-Coordinator-Key": localStorage.getItem("key") || "" };
  return (await fetch(path, { method: "POST", headers, body: JSON.stringify(fields) })).json();
}

function accepted(answer) {
  if (answer.error) throw new Error(`${answer.error.message} ${answer.error.next_step}`);
  return answer;
}

const bytes = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (sign) => sign.charCodeAt(0));
const base64url = (buffer) =>
  btoa(String.fromCharCode(...new Uint8Array(buffer))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

// One WebAuthn ceremony: `how` is "create" or "get", and `parts` are the fields of the response that the service checks.
async function touch(path, query, fields, how, parts) {
  const { nonce, options } = accepted(await post(`${path}/begin${query}`, fields));
  options.challenge = bytes(options.challenge);
  for (const named of [options.user || [], options.allowCredentials || [], options.excludeCredentials || []].flat()) {
    named.id = bytes(named.id);
  }
  const made = await navigator.credentials[how]({ publicKey: options });
  const response = Object.fromEntries(parts.map((part) => [part, base64url(made.response[part])]));
  const credential = { id: made.id, rawId: base64url(made.rawId), type: made.type, response };
  return accepted(await post(`${path}/finish${query}`, { nonce, credential }));
}

async function sign(batch) {
  if (!batch.length) throw new Error("Tick what you want to sign.");
  const { signed, results } = await touch("/sign", "", { batch }, "get", ["authenticatorData", "clientDataJSON", "signature"]);
  const links = results.flatMap((result) => result.links || []);
  const refused = results.filter((result) => result.error).map((result) => `Refused: ${result.error.message}`);
  return [`Signed ${signed}.`, ...refused, ...(links.length ? [`Enrol the passkey at ${links.join(" or ")}`] : [])].join(" ");
}

async function act(form) {
  const given = Object.fromEntries(new FormData(form));
  if (form.id === "signing") return sign(Object.entries(given));
  if (form.id === "enrolling") {
    await touch("/enrol", location.search, {}, "create", ["attestationObject", "clientDataJSON"]);
    return "The passkey is enrolled. You can close this page.";
  }
  const answer = await post(`/act/${form.dataset.act}`, { ...JSON.parse(form.dataset.fields), ...given });
  if (answer.held) return sign([answer.held]);
  accepted(answer);
  return "Done.";
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.matches("[action='/logout']")) localStorage.removeItem("key");
  if (!form.matches("[data-act], #signing, #enrolling")) return;
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  const output = form.querySelector("output");
  try {
    output.textContent = await act(form);
    if (form.dataset.act && !output.textContent.includes("Refused")) form.dataset.done = "";
    if (form.id !== "enrolling") await refresh();
  } catch (error) {
    output.textContent = error.message;
  }
  form.ariaBusy = "false";
});

document.getElementById("tick-all")?.addEventListener("click", () => {
  for (const box of document.querySelectorAll("[form=signing]")) box.checked = true;
});
