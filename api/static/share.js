// Every button that shares an address.

import { announce } from "./refresh.js";

document.addEventListener("click", async ({ target: button }) => {
  const { share: url, done } = button.dataset;
  if (!url) return;
  // Closing the browser's share sheet is reported as a failure.
  if (navigator.share) return navigator.share({ url }).catch(() => {});
  // A page on plain HTTP has no clipboard.
  if (!navigator.clipboard) return prompt(button.textContent, url);
  await navigator.clipboard.writeText(url);
  button.textContent = done;
  announce(done);
});
