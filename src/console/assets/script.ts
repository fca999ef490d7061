/** Every page works without this. It adds the copy buttons, and keeps a double click from sending a form twice. */
export const SCRIPT = `
for (const button of document.querySelectorAll("[data-copies]")) {
  const source = document.getElementById(button.dataset.copies);
  const label = button.textContent;
  button.hidden = false;
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(source);
      button.textContent = "Selected: copy it by hand";
    }
    setTimeout(() => (button.textContent = label), 3000);
  });
}

for (const form of document.querySelectorAll("form[method=post]")) {
  form.addEventListener("submit", (event) => {
    if (form.ariaBusy) return event.preventDefault();
    form.ariaBusy = "true";
    // The sending may be cancelled, and leave the page as it is.
    setTimeout(() => (form.ariaBusy = null), 15000);
  });
}
`;
