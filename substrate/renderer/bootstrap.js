// Runs in the frame before the renderer does, and is its only link to the page.

addEventListener("message", connect);

async function connect({ source, ports: [port] }) {
  if (source !== top || !port) return;
  removeEventListener("message", connect);
  const send = port.postMessage.bind(port);
  const fail = (error) => send({ type: "failed", reason: String(error?.stack ?? error).slice(0, 500) });
  addEventListener("error", (event) => fail(event.error ?? event.message));
  addEventListener("unhandledrejection", (event) => fail(event.reason));
  addEventListener("pagehide", () => fail("It navigated."));

  const { start } = await import("observatory/renderer.js");
  let renderer;
  const host = {
    turnTo: (ballot) => send({ type: "turnTo", ballot }),
    openAgent: (name) => send({ type: "openAgent", name }),
  };
  port.onmessage = ({ data: { type, view, remPx } }) => {
    if (type === "tap") return send({ type: "tapped", marks: renderer.tap() });
    document.documentElement.style.fontSize = `${remPx}px`;
    renderer ??= start(document.getElementById("root"), host);
    renderer.show(view);
    send({ type: "shown" });
  };
}
