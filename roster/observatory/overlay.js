// The words that lie over the picture.

export class Overlay {
  constructor(root) {
    this.centre = root.appendChild(Object.assign(document.createElement("p"), { className: "centre" }));
  }

  show(ring, words) {
    this.centre.textContent = ring ? (ring.committee.text ?? words.withheld) : "";
  }
}
