// Elements and their text. Text only ever goes in as text, and is cut to fit the room that it has.

const SHRINK_STEPS = [1, 0.84, 0.7, 0.58];
const written = new WeakMap();

/** The frame's size and that of its letters. It is read once for each view, as reading forces a layout. */
export const frame = { width: 0, height: 0, rem: 0 };

export function measureFrame() {
  Object.assign(frame, { width: innerWidth, height: innerHeight, rem: parseFloat(getComputedStyle(document.body).fontSize) });
}

/** An element with a `role` holds text, and is reported by the tap. */
export function add(parent, className, role) {
  const element = parent.appendChild(document.createElement("div"));
  element.className = className;
  if (role) element.dataset.role = role;
  return element;
}

export function place(element, { x, y, width, height }) {
  Object.assign(element.style, { translate: `${x}px ${y}px`, width: `${width}px`, height: `${height}px` });
}

/**
 * The stylesheet gives the room, as the element's greatest width and height. With `shrink`, smaller
 * letters are tried first. Pass as `room` whatever else the room depends on, such as a seat's width.
 */
export function write(element, text, { quotes = ["", ""], shrink = false, room = "" } = {}) {
  const key = [text, quotes, room, ...Object.values(frame)].join();
  if (written.get(element) === key) return;
  written.set(element, element.checkVisibility() && key);
  // Isolated, and with no quotation marks of its own, so that it cannot seem to end early.
  const inner = document.createElement("bdi");
  inner.textContent = quotes[0] ? text.replace(/\s+/g, " ").replace(/[“”]/g, '"') : text;
  element.replaceChildren();
  const lines = add(element, "lines");
  lines.append(...[quotes[0], inner, quotes[1]].filter(Boolean));
  lines.dir = inner.matches(":dir(rtl)") ? "rtl" : "ltr";
  // By the height of its lines, since the letters of a tall font stick out of a line that fits.
  const fits = () => lines.offsetHeight <= element.clientHeight + 1 && lines.scrollWidth <= lines.clientWidth + 1;
  for (const step of shrink ? SHRINK_STEPS : [1]) {
    element.style.setProperty("--shrink", step);
    if (fits()) return;
  }
  const letters = Array.from(new Intl.Segmenter().segment(inner.textContent), ({ segment }) => segment);
  const cutTo = (length) => (inner.textContent = `${letters.slice(0, length).join("").trimEnd()}…`);
  let [fitting, tooLong] = [1, letters.length];
  while (tooLong - fitting > 1) {
    const length = (fitting + tooLong) >> 1;
    cutTo(length);
    if (fits()) fitting = length;
    else tooLong = length;
  }
  cutTo(fitting);
}

export function boxOf(thing) {
  const { x, y, width, height } = thing.getBoundingClientRect();
  return { x, y, width, height };
}

export function tapTexts(root) {
  return [...root.querySelectorAll("[data-role]")]
    .filter((element) => element.textContent && element.checkVisibility({ opacityProperty: true, visibilityProperty: true }))
    .map((element) => ({
      kind: "text",
      role: element.dataset.role,
      agent: element.closest("[data-agent]")?.dataset.agent,
      text: element.querySelector("bdi").textContent,
      box: boxOf(element),
    }));
}
