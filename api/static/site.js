// A proxy may serve the site under a path, which this script's own address then has too.

export const onSite = (path) => new URL(`..${path}`, import.meta.url).href;

export const onRelay = "relay" in document.documentElement.dataset;
