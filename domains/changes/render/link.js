// The gate's end of the link to a renderer's frame, as api/static/frame.js is the page's.

const { port1: port, port2: theirs } = new MessageChannel();
let answered;
const failure = Promise.withResolvers();
const frame = Object.assign(document.createElement("iframe"), { sandbox: "allow-scripts", src: "/frame" });

frame.style.cssText = "position:fixed;inset:0;width:100%;height:100%;border:0";
frame.addEventListener("load", () => frame.contentWindow[0].postMessage(null, "*", [theirs]), { once: true });
document.body.append(frame);
port.onmessage = ({ data }) => {
  if (data.type === "failed") failure.resolve({ failed: String(data.reason) });
  else if (data.type === "answer") answered({ marks: data.marks });
};

function ask(message) {
  port.postMessage(message);
  return Promise.race([failure.promise, new Promise((resolve) => (answered = resolve))]);
}

/** Resolves when the view has been on show for that many frames. */
window.show = async (view, frames) => {
  const answer = await ask({ type: "show", view, remPx: 16 });
  for (let drawn = 0; drawn < frames; drawn++) await new Promise(requestAnimationFrame);
  return answer;
};
window.tap = () => ask({ type: "tap" });
