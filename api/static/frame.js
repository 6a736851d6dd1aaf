// One renderer in its sandboxed frame. This is the page's end of the link, and trusts nothing from it.

const UNASKED_A_SECOND = 50;
const FIELDS = "input, textarea, select";

export class RendererFrame {
  #port;
  #onFailure;
  #waiting = [];
  #unasked = 0;
  #silentSeconds = 0;
  #timer;
  #field;
  #listening = new AbortController();

  /** It is closed, and `onFailure(reason)` called once, if it throws, hangs or oversteps. */
  constructor(parent, address, { title = "The mind", patienceSeconds = 15, onFailure, onTurnTo, onOpenAgent }) {
    const { port1, port2 } = new MessageChannel();
    this.#port = port1;
    this.#onFailure = onFailure;
    this.element = Object.assign(document.createElement("iframe"), { title, sandbox: "allow-scripts", src: address });
    const on = (target, type, listener) => target.addEventListener(type, listener, { signal: this.#listening.signal });
    on(this.element, "load", () => this.#connect(port2));
    on(port1, "message", ({ data }) => this.#receive(data, { onTurnTo, onOpenAgent }));
    // Nothing on the page reads these, but each costs it time.
    on(window, "message", ({ source }) => source?.parent === this.element.contentWindow && this.#countUnasked());
    on(document, "focusin", ({ target }) => this.#guard(target));
    on(document, "focusout", () => setTimeout(() => this.#checkFocus()));
    on(window, "blur", () => this.#checkFocus());
    this.#guard(document.activeElement);
    this.#timer = setInterval(() => this.#watch(patienceSeconds), 1000);
    port1.start();
    parent.append(this.element);
  }

  /** Resolves when the renderer has taken the view. */
  show(view) {
    return this.#ask({ type: "show", view, remPx: parseFloat(getComputedStyle(document.documentElement).fontSize) });
  }

  /** Resolves to what the renderer says it has drawn, and where. */
  tap() {
    return this.#ask({ type: "tap" });
  }

  close() {
    this.#listening.abort();
    clearInterval(this.#timer);
    this.#port.close();
    this.element.remove();
  }

  #connect(port) {
    // An error's page has no inner frame.
    if (this.element.contentWindow.length) this.element.contentWindow[0].postMessage(null, "*", [port]);
    else this.#fail("It could not be loaded.");
  }

  #ask(message) {
    this.#port.postMessage(message);
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  #receive(data, { onTurnTo, onOpenAgent }) {
    if (data?.type === "answer" && this.#waiting.length) {
      this.#silentSeconds = 0;
      return this.#waiting.shift()(data.marks);
    }
    if (data?.type === "failed") return this.#fail(String(data.reason));
    if (data?.type === "turnTo") onTurnTo?.(data.ballot);
    const clicked = document.activeElement === this.element && navigator.userActivation?.isActive;
    if (data?.type === "openAgent" && clicked) onOpenAgent?.(data.name);
    this.#countUnasked();
  }

  #countUnasked() {
    if (++this.#unasked > UNASKED_A_SECOND) this.#fail("It sent too many messages.");
  }

  /** Counts its own turns and not the clock, so that a sleeping tab is not taken for a hung frame. */
  #watch(patienceSeconds) {
    this.#unasked = 0;
    if (document.hidden) return;
    if (!this.#waiting.length) this.#ask({ type: "ping" });
    else if (++this.#silentSeconds > patienceSeconds) this.#fail("It did not answer.");
  }

  /** While the visitor is in a field, nothing that they do can give the frame the keyboard. */
  #guard(focused) {
    this.#field = focused?.matches(FIELDS) ? focused : null;
    this.element.inert = Boolean(this.#field);
  }

  #checkFocus() {
    const field = this.#field;
    if (!field || document.activeElement !== this.element) return this.#guard(document.activeElement);
    this.#fail("It took the keyboard.");
    field.focus({ preventScroll: true });
  }

  #fail(reason) {
    if (this.#listening.signal.aborted) return;
    this.close();
    this.#onFailure(reason);
  }
}
