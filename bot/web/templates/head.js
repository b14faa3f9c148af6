// This runs before anything is shown, as a reader may follow a link before the end of the page has arrived.

// The session's key arrives in the fragment after signing in. Only this origin can read where it is kept.
if (location.hash.startsWith("#key=")) {
  localStorage.setItem("key", location.hash.slice(5));
  history.replaceState(null, "", location.pathname + location.search);
}

// Buttons take no tap until page.js is there to act on it.
document.documentElement.classList.add("resting");
