// Keeps the page current, and says so plainly when it cannot.
const refreshEvery = 10_000;
const staleAfter = 30_000;
const banner = document.getElementById("stale");
let shownAt = Date.now();
let title = document.title;
let refreshing = false;

function markStale(why) {
  const when = new Date(shownAt).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  banner.textContent = `Stale: this is how things stood at ${when}. ${why}`;
  banner.hidden = false;
  document.title = `Stale · ${title}`;
}

function show(page) {
  const main = page.querySelector("main:has(#answer)");
  if (!main) throw new Error("another program has the port");
  for (const old of document.querySelectorAll("details[id]")) {
    page.getElementById(old.id)?.toggleAttribute("open", old.open);
  }
  const focused = document.activeElement.closest("[id]")?.id;
  document.querySelector("main").replaceWith(main);
  document.getElementById(focused)?.querySelector("summary, a")?.focus({ preventScroll: true });
  document.title = title = page.title;
  banner.hidden = true;
  shownAt = Date.now();
}

async function refresh() {
  if (refreshing) return;
  // Text that is being copied is left in place for a while.
  const age = Date.now() - shownAt;
  if (age < staleAfter && !getSelection().isCollapsed) return;
  if (age > 3 * staleAfter && banner.hidden) markStale("Asking clawsup…"); // after sleep
  refreshing = true;
  try {
    // Built from its parts, because fetch refuses an address with a password in it.
    const response = await fetch(location.origin + location.pathname, { signal: AbortSignal.timeout(refreshEvery) });
    if (response.ok) {
      show(new DOMParser().parseFromString(await response.text(), "text/html"));
    } else {
      markStale(`clawsup answers with HTTP ${response.status}; reload the page.`);
    }
  } catch {
    markStale("clawsup does not answer; run “clawsup status” on its machine.");
  } finally {
    refreshing = false;
  }
}

setInterval(refresh, refreshEvery);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
