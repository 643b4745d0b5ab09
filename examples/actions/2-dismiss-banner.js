// Runs inside every page.
for (const button of document.querySelectorAll("button")) {
  if (/^(reject all|only necessary|got it)$/i.test(button.textContent.trim())) button.click();
}
