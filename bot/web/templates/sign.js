// Passkeys: enrolling one, and signing with it. This follows page.js in the same script.

const bytes = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (sign) => sign.charCodeAt(0));
const base64url = (buffer) =>
  btoa(String.fromCharCode(...new Uint8Array(buffer))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

// ---- One touch

// `how` is WebAuthn's method, and `parts` are the fields of its response that the service checks.
const SIGNING = {
  path: "/sign",
  how: "get",
  parts: ["authenticatorData", "clientDataJSON", "signature"],
  failed: "Nothing was signed.",
  // A browser does not tell which of these it was, so that no page can probe for passkeys.
  declined: `The touch was cancelled or took too long, or this device has no passkey for ${location.hostname}. Try again.`,
  unanswered: "The service did not answer, so it may or may not be signed. Load the page again to see what still waits.",
};
const ENROLLING = {
  path: "/enrol",
  how: "create",
  parts: ["attestationObject", "clientDataJSON"],
  failed: "No passkey was made.",
  declined: "The touch was cancelled or took too long, or this device has no screen lock. Try again.",
  unanswered: "The service did not answer, so it may or may not be enrolled. Load the page again: a used link means that it is.",
};

// Put what a browser throws during a touch into plain words, with what to do.
function explainFailedTouch(error, ceremony) {
  switch (error.name) {
    case "NotAllowedError":
    case "AbortError":
    case "TimeoutError":
      return ceremony.declined;
    case "InvalidStateError":
      if (ceremony === ENROLLING) return "This device has a passkey of yours already. Open the link on the one that has none.";
      return "Another request for a passkey is still open. Close it, and try again.";
    case "SecurityError":
      return "The browser does not trust this address with a passkey. It needs localhost, or HTTPS with a valid certificate.";
    case "ConstraintError":
    case "NotSupportedError":
      return "This device cannot check your finger, face or PIN. Set up its screen lock, or use another.";
    default:
      return "The device could not use a passkey. Try again, or use another browser.";
  }
}

// Carry out one ceremony, and give the service's answer, which may be a refusal.
async function touch(ceremony, query, fields) {
  const fail = (why) => Promise.reject(new Error(`${ceremony.failed} ${why}`));
  const begun = await post(`${ceremony.path}/begin${query}`, fields).catch(() =>
    fail("The service did not answer. Check your connection, and try again."),
  );
  if (begun.error) return begun;
  if (!window.PublicKeyCredential) return fail("This browser has no passkeys. If it is inside another app, open the page in your usual one.");
  const { nonce, options } = begun;
  options.challenge = bytes(options.challenge);
  for (const named of [options.user || [], options.allowCredentials || [], options.excludeCredentials || []].flat()) {
    named.id = bytes(named.id);
  }
  const made = await navigator.credentials[ceremony.how]({ publicKey: options }).catch((error) =>
    fail(explainFailedTouch(error, ceremony)),
  );
  if (!made) return fail(ceremony.declined);
  const response = Object.fromEntries(ceremony.parts.map((part) => [part, base64url(made.response[part])]));
  const credential = { id: made.id, rawId: base64url(made.rawId), type: made.type, response };
  return post(`${ceremony.path}/finish${query}`, { ...fields, nonce, credential }).catch(() => {
    throw new Error(ceremony.unanswered);
  });
}

// ---- Signing

// Sign an act that a button on another page has just asked for.
async function sign(batch) {
  const [outcome] = Object.values(accepted(await touch(SIGNING, "", { batch })).outcomes);
  if (!outcome.is_done) throw new Error(outcome.message);
  return outcome.message;
}

// Show what came of an entry, in the place of its tick.
function settleTick(box, { message, link, is_done: isDone }) {
  const entry = box.closest(".signable");
  const output = entry.querySelector("output");
  const element = (name, fields) => Object.assign(document.createElement(name), fields);
  [box.checked, box.disabled] = [false, true];
  entry.classList.add("settled");
  delete entry.dataset.note;
  output.classList.toggle("is-done", Boolean(isDone));
  output.replaceChildren(...message.split("`").map((part, place) => (place % 2 ? element("code", { textContent: part }) : part)));
  if (link) output.append(" ", element("a", { href: link, textContent: link }));
  rest(); // long words move what is below
}

// Refuse a batch of which some can no longer be signed. `why` gives the words for each of those.
function refuseTicks(ticked, why) {
  const gone = ticked.filter(why);
  const first = gone[0].closest(".signable").querySelector("h2").textContent;
  const which = `“${first}”${gone.length > 1 ? ` and ${gone.length - 1} more` : ""}`;
  const rest = gone.length < ticked.length ? " The rest is still ticked." : "";
  for (const box of gone) settleTick(box, { message: why(box) });
  throw new Error(`Nothing was signed, because ${which} changed or ended meanwhile.${rest}`);
}

senders.signing = async () => {
  const ticked = all(main, ".signable input:checked");
  if (!ticked.length) throw new Error("Tick what you want to sign.");
  // The page has taken these out of use since they were ticked, and none may be skipped in silence.
  const whyDisabled = (box) => box.disabled && "This no longer waits as it was shown.";
  if (ticked.some(whyDisabled)) refuseTicks(ticked, whyDisabled);
  const answer = await touch(SIGNING, "", { batch: ticked.map((box) => [box.name, box.value]) });
  if (answer.gone) refuseTicks(ticked, (box) => answer.gone[box.value]);
  const { signed, outcomes } = accepted(answer);
  for (const box of ticked) settleTick(box, outcomes[box.name]);
  const refused = Object.values(outcomes).filter((outcome) => !outcome.is_done).length;
  if (refused) return `Signed ${signed}, of which ${refused} could not be carried out. The entry says why.`;
  return `Signed ${signed}.${Object.values(outcomes).some((outcome) => outcome.link) ? " The link is in its entry." : ""}`;
};

document.addEventListener("click", ({ target }) => {
  if (target.id !== "tick-all") return;
  const open = all(main, ".signable input:enabled");
  const usual = open.filter((box) => !("oneByOne" in box.dataset));
  for (const box of usual.slice(0, Number(target.form.dataset.most))) box.checked = true;
  const left = open.filter((box) => !box.checked).length;
  const why = usual.every((box) => box.checked) ? "Tick an erasure or a change of passkeys yourself." : "One touch signs no more.";
  target.form.querySelector("output").textContent = left ? `${left} left unticked. ${why}` : "";
});

// ---- Enrolling

senders.enrolling = async (form) => {
  accepted(await touch(ENROLLING, location.search, { device: form.device.value }));
  for (const control of form.querySelectorAll("input, button")) control.disabled = true;
  document.getElementById("enrolled").hidden = false;
  return "The passkey is enrolled.";
};

for (const field of document.querySelectorAll("#enrolling [name=device]")) {
  const kinds = { iPhone: "iPhone", iPad: "iPad", Android: "Android", Macintosh: "Mac", Windows: "Windows", CrOS: "Chromebook", Linux: "Linux" };
  field.value ||= Object.entries(kinds).find(([sign]) => navigator.userAgent.includes(sign))?.[1] || "";
}

// ---- The address. A passkey works only where it was made, and a page says so before anything is read or ticked.

function compareAddress() {
  const origins = main.querySelector("[data-passkey-origins]")?.dataset.passkeyOrigins.split(" ");
  document.documentElement.classList.toggle("wrong-address", Boolean(origins) && !origins.includes(location.origin));
}
new MutationObserver(compareAddress).observe(main, { childList: true });
compareAddress();
