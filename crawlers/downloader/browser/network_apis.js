// Runs before each page's own scripts. It replaces the APIs whose traffic would bypass request
// interception with ones that look the same to a page, and send nothing.
(() => {
  window.open = () => null; // as under a popup blocker
  delete window.WebTransport;

  // A connection that may only use relays, and knows none, has no address to connect from.
  if (window.RTCPeerConnection) {
    const { prototype } = RTCPeerConnection;
    const configuration = { iceTransportPolicy: "relay", iceServers: [] };
    prototype.setConfiguration = () => {};
    prototype.constructor = new Proxy(RTCPeerConnection, {
      construct: (native, _, subclass) => Reflect.construct(native, [configuration], subclass),
    });
    window.RTCPeerConnection = window.webkitRTCPeerConnection = prototype.constructor;
  }

  // A service worker is downloaded and never run. As on a first visit, it controls no page.
  let container;
  try {
    container = navigator.serviceWorker;
  } catch {} // a sandboxed frame may not read it
  if (!container) return;
  const nativeFetch = fetch.bind(window);
  const registrations = new Map();
  const resolveWith = (value) => async () => value;

  // Returns an event target that is an instance of `type`. `members` shadow its native ones.
  function createStandIn(type, members) {
    const names = Object.keys(type.prototype);
    const defaults = Object.fromEntries(names.map((name) => [name, undefined]));
    const target = Object.assign(new EventTarget(), defaults, members);
    return Object.setPrototypeOf(target, type.prototype);
  }

  function createRegistration(scriptURL, scope) {
    const denyPermission = async () => {
      throw new DOMException("Registration failed - permission denied", "NotAllowedError");
    };
    const worker = createStandIn(ServiceWorker, { scriptURL, state: "activated", postMessage() {} });
    const registration = createStandIn(ServiceWorkerRegistration, {
      scope,
      installing: null,
      waiting: null,
      active: worker,
      updateViaCache: "imports",
      update: async () => registration,
      unregister: async () => registrations.delete(scope),
      getNotifications: resolveWith([]),
      showNotification: resolveWith(),
      sync: { register: resolveWith(), getTags: resolveWith([]) },
      navigationPreload: { enable: resolveWith(), disable: resolveWith() },
      pushManager: {
        getSubscription: resolveWith(null),
        permissionState: resolveWith("denied"),
        subscribe: denyPermission,
      },
    });
    return registration;
  }

  let resolveReady;
  Object.defineProperty(container, "ready", { value: new Promise((resolve) => (resolveReady = resolve)) });
  container.getRegistrations = async () => [...registrations.values()];
  container.getRegistration = async (url = location.href) =>
    [...registrations.values()].find(({ scope }) => new URL(url, document.baseURI).href.startsWith(scope));
  container.register = async (url, options) => {
    const scriptURL = new URL(url, document.baseURI).href;
    const scope = (options?.scope ? new URL(options.scope, document.baseURI) : new URL(".", scriptURL)).href;
    const response = await nativeFetch(scriptURL, { mode: "same-origin", headers: { "Service-Worker": "script" } });
    await response.arrayBuffer();
    if (!response.ok) {
      throw new TypeError(`Failed to register a ServiceWorker: ${scriptURL} has the status ${response.status}`);
    }
    if (!registrations.has(scope)) registrations.set(scope, createRegistration(scriptURL, scope));
    if (location.href.startsWith(scope)) resolveReady(registrations.get(scope));
    return registrations.get(scope);
  };
})();
