// Keeps a server-rendered part of the page fresh.

const REFRESH_MS = 2000;

const announcer = document.getElementById("announcer") ?? {};

export function announce(sentence) {
  if (sentence && announcer.textContent !== sentence) announcer.textContent = sentence;
}

/** The content security policy lets no script parse markup, so the browser is asked to. */
function fetchDocument(path) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("GET", path);
    request.responseType = "document";
    request.timeout = 10_000;
    request.onloadend = () => resolve(request.status === 200 ? request.response : null);
    request.send();
  });
}

function copyAttributes(old, fresh) {
  // Whether something is unfolded is the reader's choice.
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
}

/** The place, among the old nodes still to come, of the one that `fresh` carries on. */
function placeOf(fresh, left, freshAfter) {
  if (fresh.id) return left.findIndex((old) => old.id === fresh.id);
  const isElement = fresh.nodeType === Node.ELEMENT_NODE;
  const twin = isElement ? left.findIndex((old) => old.isEqualNode(fresh)) : -1;
  if (twin >= 0 && !left.slice(0, twin).some((old) => old.id)) return twin;
  const [next] = left;
  const spokenFor = isElement && freshAfter.some((later) => later.isEqualNode(next ?? null));
  return next?.nodeName === fresh.nodeName && !next.id && !spokenFor ? 0 : -1;
}

/** Changes only what differs and moves nothing, so that focus and selection stay where they are. */
function morph(old, fresh, isHeld) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.data = fresh.data);
  if (old.dataset?.share || isHeld(old)) return;
  copyAttributes(old, fresh);
  const [left, wanted] = [[...old.childNodes], [...fresh.childNodes]];
  wanted.forEach((child, index) => {
    const place = placeOf(child, left, wanted.slice(index + 1));
    if (place < 0) return old.insertBefore(child, left[0] ?? null);
    left.splice(0, place).forEach((gone) => gone.remove());
    morph(left.shift(), child, isHeld);
  });
  left.forEach((gone) => gone.remove());
}

const sentences = (element) => [...element.querySelectorAll("[data-announce]")].map((each) => each.dataset.announce);

/** An element for which `isHeld` is true stays as it is. */
export async function refresh(id, address, isHeld = () => false) {
  const fresh = (await fetchDocument(address))?.getElementById(id);
  if (!fresh) return;
  const old = document.getElementById(id);
  const before = sentences(old);
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  morph(old, fresh, isHeld);
  announce(sentences(old).find((sentence, index) => sentence !== before[index]));
  if (focused && !focused.isConnected) {
    const again = document.getElementById(focused.id) ?? old.querySelector("a");
    again?.focus({ preventScroll: true });
  }
}

/** For the main part of a page, until the server no longer marks it as open. */
export async function keepFresh(id) {
  while (document.getElementById(id).hasAttribute("data-open")) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (!document.hidden) await refresh(id, location.pathname);
  }
}
