// The dome's canvas: agents, the threads of their attention, and the thought at which those meet.

const TAU = 2 * Math.PI;
const GOLDEN = 0.618034;
// Without a GPU a frame costs what its pixels do, so a very large canvas is drawn smaller and stretched.
const MOST_PIXELS = 4_000_000;
const MOST_THREADS = 56;
const MOST_MOTES = 24;
const THREAD_FROM = 0.25;
const REACH_MS = 1100;
const FLOW_MS = 2600;
const WAVE_MS = 1500;
const UNLIT = "#535f80";
const HALO_PX = 48;

const halos = new Map();
const forcedColours = matchMedia("(forced-colors: active)");
const within = (share) => Math.max(0, Math.min(share, 1));

function haloOf(hue) {
  if (!halos.has(hue)) {
    const pen = new OffscreenCanvas(HALO_PX, HALO_PX).getContext("2d");
    const middle = HALO_PX / 2;
    pen.fillStyle = pen.createRadialGradient(middle, middle, middle * 0.35, middle, middle, middle);
    [0.6, 0.22, 0.06, 0].forEach((alpha, stop) => pen.fillStyle.addColorStop(stop / 3, `hsl(${hue} 95% 66% / ${alpha})`));
    pen.fillRect(0, 0, HALO_PX, HALO_PX);
    halos.set(hue, pen.canvas.transferToImageBitmap());
  }
  return halos.get(hue);
}

export class DomePainter {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d", { alpha: false });
  }

  resize(width, height) {
    const ratio = Math.min(devicePixelRatio, Math.sqrt(MOST_PIXELS / (width * height)));
    Object.assign(this.canvas, { width: width * ratio, height: height * ratio });
    this.pen.scale(this.canvas.width / width, this.canvas.height / height);
    Object.assign(this, { width, height, pixel: 1 / ratio });
  }

  /** In forced colours the reader's own two colours are used, and brightness becomes filled or hollow. */
  readColours(outcome) {
    const style = getComputedStyle(this.canvas);
    this.plain = forcedColours.matches;
    this.night = style.backgroundColor;
    this.ink = style.color;
    this.light = outcome && !this.plain ? style.getPropertyValue(`--${outcome}`) : this.ink;
  }

  paint(scene, time) {
    const { pen } = this;
    const clock = scene.still ? 0 : time;
    const since = (then) => (scene.still ? Infinity : Math.max(time - then, 0));
    Object.assign(pen, { globalAlpha: 1, fillStyle: this.night });
    pen.fillRect(0, 0, this.width + 1, this.height + 1);
    if (scene.ballot) this.#threads(scene, clock, within(since(scene.beganAt) / REACH_MS));
    const wave = scene.outcome ? since(scene.endedAt) / WAVE_MS : Infinity;
    scene.dots.forEach((dot, index) => this.#agent(scene, dot, Math.sin(clock / 700 + index * GOLDEN * TAU), wave));
    if (scene.pointed) this.#ring(scene.pointed, scene.pointed.radius + 3, this.ink, 1, 1.5);
    this.#thought(scene, clock);
  }

  /** Sparks run along each thread to the thought. After the verdict they run back, in its colour. */
  #threads({ dots, centre, rem, outcome }, clock, reach) {
    const { pen } = this;
    const keen = dots.filter(({ lit }) => lit > THREAD_FROM).sort((a, b) => b.cares - a.cares);
    for (const dot of keen.slice(0, MOST_THREADS)) {
      const bend = { x: centre.x + (dot.x - centre.x) * 0.22, y: dot.y + (centre.y - dot.y) * 0.12 };
      const colour = outcome || this.plain ? this.light : `hsl(${dot.hue} 85% 72%)`;
      const strength = dot.lit ** 1.5;
      // Lines of one pixel are many times cheaper to draw than wider ones.
      Object.assign(pen, { strokeStyle: colour, lineWidth: this.pixel, globalAlpha: within((0.1 + 0.75 * strength) * reach) });
      pen.beginPath();
      pen.moveTo(dot.x, dot.y);
      pen.quadraticCurveTo(bend.x, bend.y, centre.x, centre.y);
      pen.stroke();
      const sparks = Math.ceil(dot.cares * 3);
      for (let spark = 0; spark < sparks; spark++) {
        const flown = (clock / FLOW_MS + dot.x * GOLDEN + spark / sparks) % 1;
        const t = (outcome ? 1 - flown : flown ** 1.4) * reach;
        const along = (axis) => (1 - t) ** 2 * dot[axis] + 2 * t * (1 - t) * bend[axis] + t ** 2 * centre[axis];
        this.#disc({ x: along("x"), y: along("y") }, rem * (0.055 + 0.09 * strength), colour, 0.35 + 0.65 * strength);
      }
    }
  }

  #agent({ ballot, centre, across, up }, dot, breath, wave) {
    const { hue, lit, radius } = dot;
    if (dot.seated) {
      this.#disc(dot, radius, this.night, 1);
      return this.#ring(dot, radius * 0.85, this.plain ? this.ink : `hsl(${hue} 70% 70%)`, 0.8, this.pixel);
    }
    if (this.plain) {
      this.#disc(dot, radius, this.ink, 1);
      return ballot && this.#disc(dot, radius * 0.75 * (1 - within(lit * 1.4)), this.night, 1);
    }
    const glow = ballot ? within((lit - 0.15) * 1.6) ** 1.4 : 0.7 + 0.2 * breath;
    if (ballot && glow > 0.4) {
      const reach = radius * (2.3 + 0.25 * breath);
      this.pen.globalAlpha = glow * lit;
      this.pen.drawImage(haloOf(hue), dot.x - reach, dot.y - reach, 2 * reach, 2 * reach);
    }
    this.#disc(dot, radius, UNLIT, 1);
    if (glow) this.#disc(dot, radius, `hsl(${hue} 92% ${Math.round(68 + 14 * lit)}%)`, glow);
    // The verdict spreads outward through the mind.
    const passing = 1 - Math.abs(Math.hypot((dot.x - centre.x) / across, (dot.y - centre.y) / up) - wave * 1.4) * 4;
    if (passing > 0) this.#disc(dot, radius * (1 + 0.25 * passing), this.light, passing);
  }

  /** A light for the thought, and round it a mote for each one that waits. */
  #thought({ ballot, centre, rem, waiting }, clock) {
    const { pen } = this;
    if (ballot && !this.plain) {
      const reach = rem * (1.75 + 0.12 * Math.sin(clock / 500));
      const glow = pen.createRadialGradient(centre.x, centre.y, rem * 0.4, centre.x, centre.y, reach);
      [55, 20, 6, 0].forEach((percent, stop) => glow.addColorStop(stop / 3, `color-mix(in srgb, ${this.light} ${percent}%, transparent)`));
      this.#disc(centre, reach, glow, 1);
    }
    if (ballot) this.#disc(centre, rem * 0.55, this.light, 1);
    else this.#ring(centre, rem * 0.55, this.ink, 0.6, 1.5);
    for (let mote = 0; mote < Math.min(waiting, MOST_MOTES); mote++) {
      const [angle, distance] = [mote * GOLDEN * TAU + clock / 2400, rem * (1.15 + (mote % 3) * 0.22)];
      this.#disc({ x: centre.x + Math.cos(angle) * distance, y: centre.y + Math.sin(angle) * distance }, rem * 0.12, this.ink, 0.8);
    }
  }

  #disc({ x, y }, radius, fill, alpha) {
    const { pen } = this;
    pen.globalAlpha = alpha;
    pen.fillStyle = fill;
    pen.beginPath();
    pen.arc(x, y, radius, 0, TAU);
    pen.fill();
  }

  #ring({ x, y }, radius, strokeStyle, globalAlpha, lineWidth) {
    const pen = Object.assign(this.pen, { strokeStyle, globalAlpha, lineWidth });
    pen.beginPath();
    pen.arc(x, y, radius, 0, TAU);
    pen.stroke();
  }
}
