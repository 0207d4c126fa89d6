// Every page works without this script. It adds live updates, local times,
// copying, dropping a file and the "/" shortcut.

const refreshEvery = 2000; // ms
const localTime = new Intl.DateTimeFormat(undefined, {
  month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23",
});

/** @type {PointerEvent | undefined} */
let lastMove;
document.addEventListener("pointermove", (event) => (lastMove = event));

/** @param {ParentNode} root */
function localizeTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    if ("local" in time.dataset) time.textContent = localTime.format(new Date(time.dateTime));
  }
}

/**
 * Reports whether replacing a part would pull something from under its reader.
 * @param {Element} part
 */
function inUse(part) {
  const selection = getSelection();
  const selected = selection?.isCollapsed === false && selection.containsNode(part, true);
  const aiming = part.matches(":hover") && performance.now() - (lastMove?.timeStamp ?? -Infinity) < refreshEvery;
  return selected || aiming || part.querySelector("details[open], :focus-visible:not([id])") !== null;
}

/**
 * Brings the parts marked data-live up to date.
 * @param {Document} fresh
 */
function update(fresh) {
  localizeTimes(fresh);
  const focused = document.activeElement;
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (inUse(part) || next?.isEqualNode(part)) continue;
    if (next) part.replaceWith(next);
    else part.remove();
  }
  if (focused?.id && !focused.isConnected) document.getElementById(focused.id)?.focus({ preventScroll: true });
}

/**
 * @param {string} address
 * @returns {Promise<boolean>} whether the page is now up to date
 */
async function refresh(address) {
  const response = await fetch(address);
  if (response.redirected) location.reload(); // the sign-in has ended
  else if (response.ok) update(new DOMParser().parseFromString(await response.text(), "text/html"));
  return response.ok;
}

/** @param {string} address */
async function keepFresh(address) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, refreshEvery));
    if (document.hidden) continue;
    const current = await refresh(address).catch(() => false);
    document.getElementById("stale")?.toggleAttribute("hidden", current);
  }
}

/** @param {Element} button */
async function copy(button) {
  const source = button.previousElementSibling;
  if (!source) return;
  // Without TLS, browsers offer no clipboard. Selected text is one key away.
  if (!isSecureContext) return getSelection()?.selectAllChildren(source);
  await navigator.clipboard.writeText(source.textContent ?? "");
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1500);
}

/** @param {HTMLInputElement} input */
function acceptDrops(input) {
  /** @param {boolean} over */
  const highlight = (over) => input.form?.classList.toggle("over", over);
  input.addEventListener("change", () => input.form?.requestSubmit());
  document.addEventListener("dragleave", () => highlight(false));
  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    highlight(true);
  });
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    highlight(false);
    if (!event.dataTransfer?.files.length) return;
    input.files = event.dataTransfer.files;
    input.form?.requestSubmit();
  });
}

document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element && target.closest(".copy");
  if (button) copy(button);
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !(search instanceof HTMLInputElement) || event.target === search) return;
  event.preventDefault();
  search.focus();
  search.select();
});

// Reloading should neither repeat a notice nor send a form again.
const here = new URL(location.href);
here.searchParams.delete("done");
history.replaceState(null, "", here);

localizeTimes(document);
const file = document.querySelector("input[type=file]");
if (file instanceof HTMLInputElement) acceptDrops(file);
if (document.body.dataset.refresh) keepFresh(document.body.dataset.refresh);
