// Keeps a live page current, and copies flags. The pages are whole without it.

const REFRESH_MS = 20_000;
const page = document.getElementById("page");

async function refresh() {
  if (document.hidden || !getSelection().isCollapsed) return; // Someone may be copying.
  const fresh = await fetchPage().catch(() => null);
  document.getElementById("stale").hidden = Boolean(fresh);
  if (!fresh) return;
  const focused = page.contains(document.activeElement) && document.activeElement.id;
  page.replaceChildren(...fresh.childNodes);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

// An error of swhen's is a page too, and is shown in place of answers that no longer hold.
async function fetchPage() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(3 * REFRESH_MS) });
  const parsed = new DOMParser().parseFromString(await response.text(), "text/html");
  return parsed.getElementById("page");
}

async function keepCurrent() {
  document.addEventListener("visibilitychange", refresh);
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    await refresh();
  }
}

if ("live" in page.dataset) keepCurrent();

for (const button of navigator.clipboard ? document.querySelectorAll("[data-copy]") : []) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
  });
  button.addEventListener("blur", () => (button.textContent = "Copy"));
}
