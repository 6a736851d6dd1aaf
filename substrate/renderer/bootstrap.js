// Runs in the frame before the renderer does, and is its only link to the page.
// The renderer shares this realm, so whatever is used after it has loaded is bound before.

const REASON_MAX_CHARS = 500;

const unbound = (method) => Function.prototype.call.bind(method);
const dataOf = unbound(Object.getOwnPropertyDescriptor(MessageEvent.prototype, "data").get);
const cancel = unbound(Event.prototype.preventDefault);
const later = setTimeout.bind(window);

/** What the sandbox and the policy leave open in some browsers. */
function removeCapabilities() {
  // `event` would give away the port, and XSLT makes markup without Trusted Types.
  for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "XSLTProcessor", "event"]) delete window[name];
  // One writes to the clipboard, and the other removes every listener below.
  delete Document.prototype.execCommand;
  delete Document.prototype.open;
  delete History.prototype.pushState;
  // With these a visitor would have the browser itself open or copy what the renderer chose.
  for (const type of ["auxclick", "contextmenu", "dragstart"]) addEventListener(type, (event) => cancel(event), true);
  const stop = unbound(Event.prototype.stopImmediatePropagation);
  for (const type of ["copy", "cut", "paste", "drop"]) addEventListener(type, (event) => stop(event), true);
}

function hostFor(send) {
  let clicked = false;
  const noteClick = (event) => {
    // A link never opens, with whatever keys are held.
    cancel(event);
    if (!event.isTrusted) return;
    clicked = true;
    later(() => (clicked = false));
  };
  addEventListener("click", noteClick, true);
  return {
    turnTo: (ballot) => send({ type: "turnTo", ballot: `${ballot}` }),
    openAgent: (name) => clicked && send({ type: "openAgent", name: `${name}` }),
  };
}

async function connect({ source, ports: [port] }) {
  if (source !== top || !port) return;
  removeEventListener("message", connect);
  const send = port.postMessage.bind(port);
  const fail = (error) => send({ type: "failed", reason: String(error?.stack ?? error).slice(0, REASON_MAX_CHARS) });
  // A browser reports with an error event, and no error, that it put off a ResizeObserver.
  addEventListener("error", ({ error, message }) => (error || !message.startsWith("ResizeObserver")) && fail(error ?? message));
  addEventListener("unhandledrejection", ({ reason }) => fail(reason));
  for (const type of ["pagehide", "hashchange"]) addEventListener(type, () => fail("It navigated."));
  const host = hostFor(send);
  removeCapabilities();

  // Until now they were off, so that the address shows nothing of the mind's when opened by itself.
  for (const sheet of document.querySelectorAll("link[media]")) sheet.removeAttribute("media");
  const listen = Object.getOwnPropertyDescriptor(MessagePort.prototype, "onmessage").set.bind(port);
  const { start } = await import("observatory/renderer.js");
  let renderer;
  listen((event) => {
    const { type, view, remPx } = dataOf(event);
    if (type === "show") {
      document.documentElement.style.fontSize = `${remPx}px`;
      renderer ??= start(document.getElementById("root"), host);
      renderer.show(view);
    }
    send({ type: "answer", marks: type === "tap" ? renderer.tap() : undefined });
  });
}

addEventListener("message", connect);
