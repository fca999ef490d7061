import { STYLE } from "./style.ts";

/** Every page works without this. It adds the copy buttons, and keeps a double click from sending a form twice. */
const SCRIPT = `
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

// Only the browser has a link's secret. It waits for a click, which no prefetch or mail scanner makes.
const address = document.querySelector(".sign-in #address");
address?.form.addEventListener("submit", () => (address.value = location.hash));
`;

/** A site's files, by their paths. `emblem` is what its icon shows, as SVG. */
export function assetsOf(root: string, emblem: string): Map<string, [type: string, text: string]> {
  const tile = '<rect width="24" height="24" rx="6" fill="#1d5fd6"/>';
  const icon = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">${tile}${emblem}</svg>`;
  return new Map([
    [`${root}/page.css`, ["text/css", STYLE]],
    [`${root}/page.js`, ["text/javascript", SCRIPT]],
    [`${root}/icon.svg`, ["image/svg+xml", icon]],
  ]);
}
