// One renderer in its sandboxed frame. This is the page's end of the link to it.

export class RendererFrame {
  #port;
  #waiting = [];

  /** `onFailure(reason)` is called if it throws or navigates. */
  constructor(parent, address, { title = "The mind", onFailure, onTurnTo, onOpenAgent }) {
    const { port1, port2 } = new MessageChannel();
    this.#port = port1;
    this.element = Object.assign(document.createElement("iframe"), { title, sandbox: "allow-scripts", src: address });
    this.element.addEventListener("load", () => this.element.contentWindow[0].postMessage(null, "*", [port2]), { once: true });
    port1.onmessage = ({ data }) => {
      if (data.type === "failed") onFailure(data.reason);
      else if (data.type === "turnTo") onTurnTo?.(data.ballot);
      else if (data.type === "openAgent") onOpenAgent?.(data.name);
      else this.#waiting.shift()?.(data.marks);
    };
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
    this.#port.close();
    this.element.remove();
  }

  #ask(message) {
    this.#port.postMessage(message);
    return new Promise((resolve) => this.#waiting.push(resolve));
  }
}
