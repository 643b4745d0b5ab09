// Refreshes the elements that have `data-live` while the page is visible.
const REFRESH_INTERVAL_MS = 2000;

async function refreshLiveRegions() {
  if (!document.hidden) {
    try {
      const response = await fetch(location.origin + location.pathname + location.search);
      const newDocument = new DOMParser().parseFromString(await response.text(), "text/html");
      for (const region of document.querySelectorAll("[data-live]")) {
        const newRegion = newDocument.getElementById(region.id);
        const hasFocusedSelect = region.contains(document.activeElement) && document.activeElement.matches("select");
        if (newRegion && newRegion.innerHTML !== region.innerHTML && !hasFocusedSelect) replaceRegion(region, newRegion);
      }
    } catch {
      // The server may be restarting.
    }
  }
  setTimeout(refreshLiveRegions, REFRESH_INTERVAL_MS);
}

function replaceRegion(region, newRegion) {
  const listControls = () => [...region.querySelectorAll("a, button, [tabindex]")];
  const focusIndex = listControls().indexOf(document.activeElement);
  region.replaceChildren(...newRegion.childNodes);
  listControls()[focusIndex]?.focus({ preventScroll: true });
}

if (document.querySelector("[data-live]")) setTimeout(refreshLiveRegions, REFRESH_INTERVAL_MS);
