// Keeps the page current, but never under the reader's hands: not in a form, and not while text is selected.
let shown = document.querySelector("main").innerHTML;
async function refresh() {
  const stale = document.getElementById("stale");
  if (!document.hidden && !document.activeElement.closest("form") && getSelection().isCollapsed) {
    try {
      const response = await fetch(location.href);
      if (response.status === 401) return location.reload();
      const main = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
      if (main.innerHTML !== shown) {
        shown = main.innerHTML;
        document.querySelector("main").replaceWith(main);
      }
      stale.hidden = true;
    } catch {
      stale.hidden = false;
    }
  }
  setTimeout(refresh, 3000);
}
setTimeout(refresh, 3000);
