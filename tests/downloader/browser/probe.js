// Each probe resolves to what the page observes. The results become the text of `#results`.
const waitForEvent = (target, ...types) =>
  new Promise((resolve) => types.forEach((type) => target.addEventListener(type, () => resolve(type))));

function sendXhr(url) {
  const request = new XMLHttpRequest();
  request.open("GET", url);
  request.send();
  return waitForEvent(request, "load", "error", "abort").then((type) => [type, request.status, request.statusText]);
}

function loadElement(tag, src) {
  const element = document.body.appendChild(Object.assign(document.createElement(tag), { src }));
  return waitForEvent(element, "load", "error");
}

const readText = (url, init) => fetch(url, init).then((response) => response.text());

const probes = {
  xhr: () => sendXhr("/data"),
  missingXhr: () => sendXhr("/missing"),
  failedXhr: () => sendXhr("/reset"),
  failedFetch: () => fetch("/reset"),
  failedScript: () => loadElement("script", "/reset"),
  failedImage: () => loadElement("img", "/reset"),
  redirect: () => fetch("/redirect").then((response) => [response.redirected, response.url]),
  headers: () => fetch("/data").then(({ headers }) => ["length", "disposition"].map((name) => headers.get(`content-${name}`))),
  headRequest: () => fetch("/data", { method: "HEAD" }).then(({ headers }) => headers.get("content-length")),
  textBody: () => readText("/echo", { method: "POST", body: "é" }),
  blobBody: () => readText("/echo", { method: "POST", body: new Blob(["blob"]) }),
  crossOrigin: () => readText(`${otherOrigin}/open`),
  preflight: () => readText(`${otherOrigin}/open`, { headers: { "X-Probe": "1" } }),
  deniedCrossOrigin: () => readText(`${otherOrigin}/closed`),
  beacon: () => navigator.sendBeacon("/data"),
  dynamicImport: () => import("/module.js").then((module) => module.default),
  worker: () => new Promise((resolve) => (new Worker("/worker.js").onmessage = (event) => resolve(event.data))),
  async serviceWorker() {
    const registration = await navigator.serviceWorker.register("/empty.js");
    registration.addEventListener("updatefound", () => {});
    const { active, scope } = await navigator.serviceWorker.ready;
    active.postMessage("hello");
    await registration.update();
    const subscription = await registration.pushManager.getSubscription();
    const isRegistration = registration instanceof ServiceWorkerRegistration;
    return [isRegistration, scope, active.scriptURL, subscription, navigator.serviceWorker.controller];
  },
  missingServiceWorker: () => navigator.serviceWorker.register("/missing/sw.js"),
  async peerConnection() {
    const connection = new RTCPeerConnection();
    connection.createDataChannel("channel");
    return (await connection.createOffer()).type;
  },
  idleDeadline: () =>
    new Promise((resolve) =>
      requestIdleCallback((deadline) => {
        const timeoutAt = performance.now() + 1000;
        while (deadline.timeRemaining() > 0 && performance.now() < timeoutAt);
        resolve(deadline.timeRemaining());
      }),
    ),
  timerArguments: () => new Promise((resolve) => setTimeout(resolve, 1, "argument")),
  closedShadowRoot: () => document.createElement("div").attachShadow({ mode: "closed" }).host.shadowRoot,
  cookie: () => document.cookie,
  document: () => [document.compatMode, document.characterSet, document.visibilityState, navigator.onLine],
  navigationStatus: () => performance.getEntriesByType("navigation")[0].responseStatus,
};

const outcomes = Object.entries(probes).map(async ([name, probe]) => {
  try {
    return [name, await probe()];
  } catch (error) {
    return [name, error.name];
  }
});
Promise.all(outcomes).then((entries) => {
  const text = JSON.stringify(Object.fromEntries(entries));
  document.body.append(Object.assign(document.createElement("pre"), { id: "results", textContent: text }));
});
