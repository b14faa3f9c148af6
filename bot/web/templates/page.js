// The page's one rule: nothing moves until the reader asks. It uses nothing that Safari 15.4 lacks.

const POLL_MS = 3000;
const REST_MS = 800;
const main = document.querySelector("main");
const all = (within, selector) => [...within.querySelectorAll(selector)];

// After anything has moved, buttons rest for a moment, so that the second half of a double tap hits none.
let restTimer;
function rest() {
  document.documentElement.classList.add("resting");
  clearTimeout(restTimer);
  restTimer = setTimeout(() => document.documentElement.classList.remove("resting"), REST_MS);
}
addEventListener("pageshow", rest);
document.addEventListener("close", rest, true);
rest();

// ---- Times, in the reader's zone

function localTime(date) {
  const now = new Date();
  const day = date.toDateString() === now.toDateString() ? {} : { day: "numeric", month: "short" };
  const year = date.getFullYear() === now.getFullYear() ? {} : { year: "numeric" };
  return date.toLocaleString(undefined, { ...year, ...day, hour: "numeric", minute: "2-digit", timeZoneName: "short" });
}

function withLocalTimes(node) {
  for (const time of all(node, "time[datetime]")) time.textContent = localTime(new Date(time.dateTime));
  return node;
}
withLocalTimes(main);

// ---- Talking to the service

async function ask(address, options, seconds) {
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(), seconds * 1000);
  try {
    const response = await fetch(address, { ...options, signal: limit.signal });
    return { status: response.status, text: await response.text() };
  } finally {
    clearTimeout(timer);
  }
}

async function post(path, fields) {
  const headers = { "Content-Type": "application/json", "X-Coordinator-Key": localStorage.getItem("key") || "" };
  try {
    return JSON.parse((await ask(path, { method: "POST", headers, body: JSON.stringify(fields) }, 150)).text);
  } catch {
    throw new Error("The service did not answer, so this may not have arrived. Check your connection, and try again. Nothing is done twice.");
  }
}

function accepted(answer) {
  if (answer.error) throw new Error(`${answer.error.message} ${answer.error.next_step}`);
  return answer;
}

// ---- Keeping the page true. What has changed is said in place, or waits behind the button `news`.

const news = document.getElementById("news");
let shown = main.cloneNode(true); // as the service sent it, without the reader's own doings
let answeredAt = new Date();
let asked = 0;

const find = (within, id) => within.querySelector(`[id="${CSS.escape(id)}"]`);
const holdsText = (node) => all(node, "textarea").some((field) => field.value.trim());

// The words and entries of a page, without those that change by themselves.
function gist(page) {
  const copy = page.cloneNode(true);
  for (const node of all(copy, "time, [data-filled]")) node.remove();
  for (const node of all(copy, "[data-current]")) node.textContent = node.id;
  return [copy.textContent, ...all(copy, "[id]").map((node) => node.id + (node.dataset.key || ""))].join();
}

// Take an entry's buttons out of use, and say why. It keeps its place, its size and the text in its fields.
function settle(entry, words, note = "Settled") {
  entry.classList.add("settled");
  for (const control of all(entry, "button:not([data-closes]), input")) control.disabled = true;
  for (const field of all(entry, "textarea")) field.readOnly = true;
  for (const output of all(entry, ".result, dialog[open] output")) output.textContent = words;
  if (!entry.querySelector(".result")) entry.dataset.note = note;
}

function settleWhatHasGone(fresh) {
  for (const entry of all(main, ".entry[id], section[id]")) {
    const canBeDecided = entry.matches(".entry") || entry.querySelector("input[type=checkbox]");
    if (!canBeDecided || entry.matches(".settled") || entry.querySelector("[aria-busy=true]")) continue;
    const now = find(fresh, entry.id);
    const unsent = holdsText(entry) ? " Your text was not sent." : "";
    if (!now && entry.matches("[data-request]")) settle(entry, `Settled elsewhere, or no longer needed.${unsent}`);
    else if (!now || now.dataset.key !== entry.dataset.key) settle(entry, `This has changed.${unsent || " Show the changes to see how."}`, now ? "Changed" : "Settled");
  }
}

// Replace the parts that hold no decision, each only if it keeps its height. Tell whether all of them could be.
function updateInPlace(fresh) {
  let isWhole = true;
  for (const part of all(main, "[data-current]")) {
    const now = find(fresh, part.id);
    if (!now || now.innerHTML === part.innerHTML) continue;
    const [height, before] = [part.offsetHeight, [...part.childNodes]];
    part.replaceChildren(...now.cloneNode(true).childNodes);
    if (part.offsetHeight !== height) {
      part.replaceChildren(...before);
      isWhole = false;
    }
  }
  return isWhole;
}

// Give the page as it is now. If that fails, say so at the foot of the window, and give nothing.
async function load() {
  const stale = document.getElementById("stale");
  const turn = ++asked;
  const { status, text } = await ask(location.href, {}, 8).catch(() => ({ status: 0 }));
  if (turn !== asked) return null; // a later answer is on its way
  const page = status && status < 500 && status !== 401 && new DOMParser().parseFromString(text, "text/html");
  const fresh = page && page.querySelector("main[data-live]");
  stale.hidden = Boolean(fresh);
  if (!fresh) {
    stale.textContent =
      status === 401
        ? "You are signed out. Copy any text that you have typed, and load the page again to sign in."
        : `The service has not answered since ${localTime(answeredAt)}, so this page may be out of date. Check your connection. It tries again by itself.`;
    announce(status === 401 ? "Signed out" : "Offline", false);
    return null;
  }
  [answeredAt, document.title] = [new Date(), page.title];
  return withLocalTimes(fresh);
}

function announce(words, hasNews) {
  if (news.textContent !== words) news.textContent = words;
  news.disabled = !hasNews;
  news.classList.toggle("main", hasNews);
}

const arrivals = (fresh) => all(fresh, "[data-request]").filter((entry) => !find(shown, entry.id));

async function refresh() {
  const fresh = await load();
  if (!fresh) return;
  settleWhatHasGone(fresh);
  const hasNews = !updateInPlace(fresh) || gist(fresh) !== gist(shown) || Boolean(main.querySelector(".settled"));
  const count = arrivals(fresh).length;
  announce(count ? `Show ${count} new` : hasNews ? "Show changes" : "Up to date", hasNews);
}

// Lay the page out anew, with what the reader has typed, ticked and unfolded.
async function showChanges() {
  const fresh = await load();
  if (!fresh) return;
  const arrived = arrivals(fresh).map((entry) => entry.id);
  shown = fresh.cloneNode(true);
  const orphans = new Set();
  for (const field of all(main, ".entry:not(.acted):not(.kept) [data-draft]").filter((each) => each.value.trim())) {
    const heir = fresh.querySelector(`[data-draft="${field.dataset.draft}"]`);
    if (heir) heir.value = field.value;
    else orphans.add(field.closest(".entry"));
  }
  for (const box of all(main, "input[type=checkbox]:checked:enabled")) {
    for (const heir of all(fresh, "input[type=checkbox]")) heir.checked ||= heir.name === box.name && heir.value === box.value;
  }
  for (const part of all(main, "details[id][open]")) find(fresh, part.id)?.setAttribute("open", "");
  for (const part of all(main, "[data-filled]")) find(fresh, part.id)?.replaceWith(part);
  main.replaceChildren(...[...orphans].map(keepText), ...fresh.childNodes);
  for (const id of arrived) find(main, id).classList.add("arrived");
  main.querySelector(".kept, .arrived")?.scrollIntoView({ block: "nearest" });
  announce("Up to date", false);
  rest();
  noteLook();
}

// An entry that has gone leaves its unsent text behind once, to be copied.
function keepText(entry) {
  const card = Object.assign(document.createElement("section"), { className: "kept notice" });
  card.append(Object.assign(document.createElement("p"), { textContent: "This text was not sent, as what it was for is over:" }));
  for (const { value } of all(entry, "textarea")) {
    if (value) card.append(Object.assign(document.createElement("blockquote"), { textContent: value }));
  }
  return card;
}

let notedAt;
function noteLook() {
  const at = main.querySelector("[data-at]")?.dataset.at;
  if (!at || at === notedAt || document.hidden) return;
  notedAt = at;
  post("/looked", { at: Number(at) }).catch(() => (notedAt = null));
}

// Do something now and again while the page can be seen, and at once when it comes back into view.
function repeat(work, firstAfter) {
  let [timer, isBusy] = [setTimeout(turn, firstAfter), false];
  async function turn() {
    if (isBusy) return;
    clearTimeout(timer);
    isBusy = true;
    try {
      if (!document.hidden) await work();
    } finally {
      [timer, isBusy] = [setTimeout(turn, POLL_MS), false];
    }
  }
  document.addEventListener("visibilitychange", turn);
}

let showing = null;
if (main.matches("[data-live]")) {
  repeat(() => (noteLook(), showing || refresh()), POLL_MS);
  noteLook();
  news.addEventListener("click", () => (showing ||= showChanges().finally(() => (showing = null))));
}

// ---- Acting. Each form that is sent from here has the method `dialog`, so that it goes nowhere before this has loaded.

// A form with an id in this table is sent by its function, which gets the form and gives the words to show.
const senders = {};

async function act(form) {
  // The key stays with the form until its text changes, so that a second try after a lost answer acts once.
  form.dataset.once ||= crypto.getRandomValues(new Uint32Array(4)).join("-");
  const fields = { ...JSON.parse(form.dataset.fields), ...Object.fromEntries(new FormData(form)) };
  const answer = await post(`/act/${form.dataset.act}`, { ...fields, idempotency_key: form.dataset.once });
  if (answer.is_unread) return "More goes with it. Read it all, and sign it, under Sign.";
  if (answer.held) return sign([answer.held]);
  accepted(answer);
  return form.dataset.result;
}

function showResult(form, words) {
  if (!form.dataset.act) return void (form.querySelector("output").textContent = words);
  const entry = form.closest(".entry");
  entry.querySelector("dialog[open]")?.close();
  entry.classList.add("acted");
  settle(entry, words);
}

function showProblem(form, words) {
  const output = form.querySelector("output");
  if (output && !form.closest("dialog:not([open])")) return void (output.textContent = words);
  const sheet = document.getElementById("problem");
  sheet.querySelector("p").textContent = words;
  if (!sheet.open) sheet.showModal();
  rest();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.matches("[action='/logout']")) localStorage.removeItem("key");
  const send = form.dataset.act ? act : senders[form.id];
  if (!send) return;
  event.preventDefault();
  const whole = form.closest(".entry") || form;
  if (whole.matches("[aria-busy=true], .settled") || whole.querySelector("[aria-busy=true]")) return;
  form.setAttribute("aria-busy", "true");
  try {
    showResult(form, await send(form));
  } catch (error) {
    showProblem(form, error.message);
  }
  form.removeAttribute("aria-busy");
  if (main.matches("[data-live]") && !showing) await refresh();
});

document.addEventListener("input", (event) => delete event.target.form?.dataset.once);

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-opens], summary")) rest();
  event.target.closest("[data-opens]")?.nextElementSibling.showModal();
  event.target.closest("[data-closes]")?.closest("dialog").close();
});
