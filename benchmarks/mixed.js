document.documentElement.className = "has-scripts";
for (const element of document.querySelectorAll("[data-source]")) {
  fetch(element.dataset.source).then((response) => response.json()).then((html) => (element.innerHTML = html));
}
