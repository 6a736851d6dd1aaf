// The marks on the canvas. An agent's are soft and coloured; the substrate's are thin and square.

const TAU = 2 * Math.PI;
const SPRITE_PX = 192;
// A sprite is this many times as wide as its bubble, to hold the glow.
const GLOW = 2.2;
export const HUE_OF = { graduated: 152, abandoned: 10, answered: 212 };

const forcedColours = matchMedia("(forced-colors: active)");
const sprites = new Map();

function sprite(hue, saturation) {
  const key = hue * 1000 + saturation;
  if (!sprites.has(key)) {
    const canvas = new OffscreenCanvas(SPRITE_PX, SPRITE_PX);
    const pen = canvas.getContext("2d");
    const [middle, radius] = [SPRITE_PX / 2, SPRITE_PX / 2 / GLOW];
    const glow = pen.createRadialGradient(middle, middle, radius * 0.8, middle, middle, middle);
    [0.3, 0.11, 0.03, 0].forEach((alpha, stop) => glow.addColorStop(stop / 3, `hsl(${hue} ${saturation}% 60% / ${alpha})`));
    pen.fillStyle = glow;
    pen.fillRect(0, 0, SPRITE_PX, SPRITE_PX);
    const light = middle - radius * 0.35;
    const body = pen.createRadialGradient(light, light, 0, middle, middle, radius);
    body.addColorStop(0, `hsl(${hue} ${saturation}% 86%)`);
    body.addColorStop(0.6, `hsl(${hue} ${saturation}% 66%)`);
    body.addColorStop(1, `hsl(${hue} ${saturation * 0.85}% 52%)`);
    pen.fillStyle = body;
    pen.arc(middle, middle, radius, 0, TAU);
    pen.fill();
    sprites.set(key, canvas.transferToImageBitmap());
  }
  return sprites.get(key);
}

export class Painter {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d", { alpha: false });
  }

  /** Reads the page's own colours, which in forced-colours mode are the reader's. */
  resize(width, height) {
    const ratio = Math.min(devicePixelRatio, 2);
    Object.assign(this.canvas, { width: width * ratio, height: height * ratio });
    this.pen.scale(ratio, ratio);
    const page = getComputedStyle(document.body);
    const ours = (name) => (forcedColours.matches ? page.color : page.getPropertyValue(name));
    Object.assign(this, { width, height, ours, plain: forcedColours.matches });
    this.rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
    this.colours = { night: page.backgroundColor, ink: page.color, dim: ours("--dim"), edge: ours("--edge") };
    this.fonts = { mono: page.getPropertyValue("--mono"), sans: page.fontFamily };
  }

  clear() {
    this.pen.globalAlpha = 1;
    this.pen.fillStyle = this.colours.night;
    this.pen.fillRect(0, 0, this.width, this.height);
  }

  bubble({ x, y }, radius, hue, alpha, saturation = 80) {
    if (alpha < 0.01) return;
    if (this.plain) return this.circle({ x, y }, radius, this.colours.ink, 1, 1);
    this.pen.globalAlpha = alpha;
    this.pen.drawImage(sprite(hue, saturation), x - radius * GLOW, y - radius * GLOW, 2 * radius * GLOW, 2 * radius * GLOW);
  }

  circle({ x, y }, radius, colour, alpha, width = 1, share = 1) {
    const { pen } = this;
    Object.assign(pen, { globalAlpha: this.plain ? Math.ceil(alpha) : alpha, strokeStyle: colour, lineWidth: width });
    pen.beginPath();
    pen.arc(x, y, radius, -TAU / 4, TAU * (share - 0.25));
    pen.stroke();
  }

  halo({ x, y }, radius, hue, alpha) {
    if (this.plain || alpha < 0.01) return;
    const { pen } = this;
    const glow = pen.createRadialGradient(x, y, radius * 0.35, x, y, radius);
    glow.addColorStop(0, `hsl(${hue} 70% 55% / 0.02)`);
    glow.addColorStop(1, `hsl(${hue} 70% 55% / 0.17)`);
    Object.assign(pen, { globalAlpha: alpha, fillStyle: glow });
    pen.beginPath();
    pen.arc(x, y, radius, 0, TAU);
    pen.fill();
  }

  label(text, { x, y }, { rems, colour = this.colours.dim, font = "mono", alpha = 1, align = "center" }) {
    const { pen } = this;
    pen.font = `${font === "sans" ? 600 : 400} ${rems * this.rem}px ${this.fonts[font]}`;
    const width = pen.measureText(text).width;
    const wanted = x - width * { left: 0, center: 0.5, right: 1 }[align];
    const left = Math.min(Math.max(wanted, 4), this.width - width - 4);
    Object.assign(pen, { globalAlpha: this.plain ? 1 : alpha, textAlign: "left", textBaseline: "middle", lineJoin: "round" });
    Object.assign(pen, { strokeStyle: this.colours.night, lineWidth: 4, fillStyle: this.plain ? this.colours.ink : colour });
    pen.strokeText(text, left, y);
    pen.fillText(text, left, y);
  }

  /** A square on a seat: blank for a sealed vote, or holding what the substrate has to say. */
  badge({ x, y }, size, text = "") {
    const { pen } = this;
    pen.font = `700 ${size * 0.72}px ${this.fonts.mono}`;
    const width = Math.max(size, pen.measureText(text).width + size * 0.45);
    Object.assign(pen, { globalAlpha: 1, fillStyle: this.colours.night, strokeStyle: this.colours.ink, lineWidth: 1 });
    pen.fillRect(x - width / 2, y - size / 2, width, size);
    pen.strokeRect(x - width / 2, y - size / 2, width, size);
    Object.assign(pen, { fillStyle: this.colours.ink, textAlign: "center", textBaseline: "middle" });
    if (text) pen.fillText(text, x, y + size * 0.05);
    else pen.fillRect(x - size / 5, y - size / 5, size / 2.5, size / 2.5);
  }
}
