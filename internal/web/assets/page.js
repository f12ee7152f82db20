// Keeps the page current without moving what is being read, and says so plainly when it cannot.
const refreshEvery = 10_000;
const staleAfter = 90_000;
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

// Selected text is left as it is. The headline is not, since it must never be out of date.
function isHeld(text) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(text, true) && !text.parentElement.closest("h1");
}

// patch makes a node like another, and touches only what differs. So focus, selection and open folds stay.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (!isHeld(old)) old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

// A child is matched by its id, or else with the next of its kind.
function patchChildren(old, fresh) {
  const kind = (node) => `${node.nodeName} ${node.id ?? ""}`;
  const unmatched = new Map();
  for (const child of old.childNodes) {
    if (!unmatched.has(kind(child))) unmatched.set(kind(child), []);
    unmatched.get(kind(child)).push(child);
  }
  const children = [...fresh.childNodes].map((child) => {
    const match = unmatched.get(kind(child))?.shift();
    if (match) patch(match, child);
    return match ?? child;
  });
  for (const gone of [...unmatched.values()].flat()) gone.remove();
  // Moving an element would end a selection in it, so one stays where it is unless their order has changed.
  children.forEach((child, n) => {
    while (child.nodeType === Node.ELEMENT_NODE && child.parentNode === old && old.childNodes[n].nodeType === Node.TEXT_NODE) {
      old.childNodes[n].remove(); // it is put back when its turn comes
    }
    if (old.childNodes[n] !== child) old.insertBefore(child, old.childNodes[n] ?? null);
  });
}

// keepingPlace scrolls by as much as a change moves the top of the view. At the top of the page, news should be seen.
function keepingPlace(change) {
  const topOf = (element) => element.getBoundingClientRect().top;
  const inView = (element) => element.offsetHeight > 0 && topOf(element) >= 0 && topOf(element) < innerHeight;
  const marks = [...document.querySelectorAll("main :is(h2, h3, p, li, pre, summary)")].filter(inView);
  const before = marks.map(topOf);
  const scrolled = scrollY > 0;
  change();
  // Most of them move alike. One that has gone to another place must not take the view with it.
  const shifts = marks.flatMap((mark, n) => (mark.isConnected ? [topOf(mark) - before[n]] : [])).sort((a, b) => a - b);
  if (scrolled && shifts.length > 0) scrollBy(0, shifts[Math.floor(shifts.length / 2)]);
}

function show(fresh) {
  const page = fresh.querySelector("#page:has(.brand)");
  if (!page) throw new Error("another program has the port");
  keepingPlace(() => patch(document.getElementById("page"), page));
  document.title = title = fresh.title;
  banner.hidden = true;
  shownAt = Date.now();
}

async function refresh() {
  if (refreshing) return;
  if (Date.now() - shownAt > staleAfter && banner.hidden) markStale("Asking clawsup…"); // after sleep
  refreshing = true;
  try {
    // Built from its parts, because fetch refuses an address with a password in it.
    const address = location.origin + location.pathname + location.search;
    const response = await fetch(address, { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(refreshEvery) });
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
