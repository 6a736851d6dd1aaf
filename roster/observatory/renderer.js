// The entry. The substrate calls start() once, and show() on every change.

import { Stage } from "./stage.js";

export function start(root, host) {
  const stage = new Stage(root, host);
  return { show: (view) => stage.show(view), tap: () => [] };
}
