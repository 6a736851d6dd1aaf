// Chooses the renderer that a visitor sees, changes it in place, and says whose it is.

import { RendererFrame } from "./frame.js";
import { onSite } from "./site.js";

const STOCK = "stock";
const CHOICE_KEY = "human42-stock-view";
const FIRST_RETRY_MS = 2000;

/** A browser may refuse storage, and the choice then lasts for as long as the page does. */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

export class Scene {
  #element = document.getElementById("scene");
  #caption = document.getElementById("drawn-by");
  #button = document.getElementById("stock-view");
  #prefersStock = Boolean(stored((storage) => storage.getItem(CHOICE_KEY)));
  #attested = STOCK;
  #failed;
  #retryMs = FIRST_RETRY_MS;
  #retry;
  #view;
  #handlers;
  // The newest frame, and the one that stays in sight until that has drawn.
  #current;
  #outgoing;

  constructor({ onTurnTo, onOpenAgent }) {
    this.#handlers = { onTurnTo, onOpenAgent };
    this.#element.hidden = this.#caption.hidden = false;
    this.#button.addEventListener("click", () => this.#choose(!this.#prefersStock));
    // The page's rem follows its size.
    addEventListener("resize", () => this.#current?.frame.show(this.#view));
    this.#arrange();
  }

  /** The id of the mind's renderer, if that is what the visitor sees. */
  get shown() {
    const { renderer, stock } = this.#element.dataset;
    if (this.#prefersStock || renderer !== this.#attested) return undefined;
    return renderer === STOCK ? stock : renderer;
  }

  /** Takes the live state's `world.renderer`. */
  use(renderer) {
    this.#attested = !renderer || renderer === this.#element.dataset.stock ? STOCK : renderer;
    this.#arrange();
  }

  show(view) {
    this.#view = view;
    this.#current?.frame.show(view);
    this.#arrange();
  }

  #choose(prefersStock) {
    this.#prefersStock = prefersStock;
    this.#failed = null;
    stored((storage) => (prefersStock ? storage.setItem(CHOICE_KEY, "yes") : storage.removeItem(CHOICE_KEY)));
    this.#arrange();
  }

  #arrange() {
    const failed = this.#attested === this.#failed;
    const wanted = this.#prefersStock || failed ? STOCK : this.#attested;
    const { dataset } = this.#caption;
    const label = this.#caption.firstElementChild;
    const said = wanted === this.#attested ? dataset.mind : this.#prefersStock ? dataset.chosen : dataset.failed;
    if (label.textContent !== said) label.textContent = said;
    Object.assign(this.#button, { hidden: this.#attested === STOCK, ariaPressed: String(this.#prefersStock) });
    if (this.#view && !this.#retry && this.#current?.renderer !== wanted) this.#open(wanted);
  }

  #open(renderer) {
    if (this.#outgoing) this.#current?.frame.close();
    else this.#outgoing = this.#current;
    const frame = new RendererFrame(this.#element, onSite(`/renderer/${renderer}`), {
      ...this.#handlers,
      title: this.#element.dataset.title,
      onFailure: (reason) => this.#fallBack(opened, reason),
    });
    const opened = (this.#current = { renderer, frame });
    frame.element.className = "arriving";
    frame.show(this.#view).then(() => {
      this.#outgoing = this.#outgoing?.frame.close();
      frame.element.className = "";
      this.#element.dataset.renderer = renderer;
    });
  }

  #fallBack(opened, reason) {
    console.warn("The renderer was stopped.", reason);
    if (opened !== this.#current) return;
    // A hung frame may share its process with the other, which must go before a new one comes.
    this.#current = this.#outgoing = this.#outgoing?.frame.close();
    delete this.#element.dataset.renderer;
    if (opened.renderer === STOCK) this.#tryAgainLater();
    else this.#failed = opened.renderer;
    this.#arrange();
  }

  #tryAgainLater() {
    this.#retry = setTimeout(() => {
      this.#retry = null;
      this.#arrange();
    }, this.#retryMs);
    this.#retryMs *= 2;
  }
}
