// Renews the parts of the page that have `data-live`. A form is never inside one.

const FOCUSABLE = "a[href], summary";
const OUT_OF_DATE = "This page cannot be updated, so it may be out of date.";

/** @param {Element} element */
const nameOf = (element) => element.getAttribute("href") ?? element.parentElement?.id;

/**
 * Gives a part new content, and keeps what is unfolded or focused in it.
 * @param {HTMLElement} part
 * @param {HTMLElement} fresh
 */
function renew(part, fresh) {
  const unfolded = [...part.querySelectorAll("details[open]")].map((details) => details.id);
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const name = focused && nameOf(focused);
  const namesakes = () => [...part.querySelectorAll(FOCUSABLE)].filter((it) => nameOf(it) === name);
  const place = focused ? namesakes().indexOf(focused) : 0;

  part.replaceChildren(...fresh.childNodes);
  for (const details of part.querySelectorAll("details")) {
    details.open = unfolded.includes(details.id);
  }
  if (!focused) return;
  const heir = namesakes()[place] ?? namesakes()[0];
  if (heir instanceof HTMLElement) {
    if (heir.matches("a")) heir.closest("details")?.setAttribute("open", "");
    heir.focus({ preventScroll: true });
  } else {
    part.tabIndex = -1;
    part.focus({ preventScroll: true });
  }
}

/** @returns {Promise<string>} Why the page may be out of date, or nothing. */
async function update() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(10_000) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const selection = getSelection();
  const parts = [...document.querySelectorAll("[data-live]")];
  if (selection?.toString() && parts.some((part) => selection.containsNode(part, true))) {
    return "This page is not updated while text is selected.";
  }
  for (const part of parts) {
    const fresh = page.getElementById(part.id);
    if (!fresh || !(part instanceof HTMLElement)) return OUT_OF_DATE;
    renew(part, fresh);
  }
  document.title = page.title;
  document.body.dataset.refresh = page.body.dataset.refresh ?? "";
  return "";
}

/** @param {number} seconds */
function pause(seconds) {
  return new Promise((resume) => {
    setTimeout(resume, seconds * 1000);
    document.onvisibilitychange = resume;
  });
}

const stale = document.getElementById("stale");
const stop = document.getElementById("pause");
if (stale && stop) {
  stop.hidden = false;
  while (document.body.dataset.refresh) {
    await pause(Number(document.body.dataset.refresh));
    if (document.hidden) continue;
    stale.textContent = await update().catch(() => OUT_OF_DATE);
    stale.hidden = !stale.textContent;
  }
  stop.hidden = true;
}
