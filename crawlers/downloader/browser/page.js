// Runs before each page's own scripts. It detects when the DOM is idle, and takes snapshots.
// Requests are tracked outside the page, where dynamic imports are visible too.
// "Progress" means that a request completed or that the DOM grew.
(() => {
  const TIMER_HORIZON_MS = 2500; // wait for timers that are due this long after the last progress
  const GROWTH_HORIZON_MS = 3000; // growth this long after the last request is not progress
  const COUNTDOWN_MS = 1500; // a repeating timer may be a countdown, unless it is known to poll
  const ANIMATION_MS = 200; // wait this long for mutations that add no content
  const LOADING_TIMEOUT_MS = 1000; // a loading page may be waiting for a worker or a database
  const IDLE_PERIOD_MS = 50;

  const nativeSetTimeout = setTimeout.bind(window);
  const nativeRequestFrame = requestAnimationFrame.bind(window);
  const now = performance.now.bind(performance);
  // Old libraries replace these globals, and define `Array.prototype.toJSON`.
  const { Promise, Set } = window;
  const stringify = JSON.stringify;
  const removePrototype = (object) => Object.setPrototypeOf(object, null);
  const sleep = (ms) => new Promise((resolve) => nativeSetTimeout(resolve, ms));
  const waitForFrame = () =>
    new Promise((resolve) => {
      nativeRequestFrame(() => nativeSetTimeout(resolve));
      nativeSetTimeout(resolve, 100);
    });

  const timers = new Map();
  const fireCounts = new Map(); // by timer signature, since the last progress
  let pollingTimers = new Set(); // signatures of timers that added no content to other pages
  const attachedRoots = new WeakMap(); // by host, including closed ones
  const layoutShifts = [];
  let [progressAt, requestAt, mutationAt, routeChangedAt] = [0, 0, 0, 0];
  let [maxDomSize, changeCount, messageCount, bodyReadCount] = [0, 0, 0, 0];
  let lcpMs = null;

  function wrapMethod(owner, name, apply) {
    if (owner?.[name]) owner[name] = new Proxy(owner[name], { apply });
  }

  for (const [setName, clearName, repeats] of [
    ["setTimeout", "clearTimeout", false],
    ["setInterval", "clearInterval", true],
  ]) {
    wrapMethod(window, setName, (native, _, [handler, requestedDelay, ...args]) => {
      const delay = Math.max(0, Number(requestedDelay) || 0);
      if (delay > TIMER_HORIZON_MS) return native(handler, requestedDelay, ...args);
      const signature = delay + String(handler).slice(0, 200);
      const id = native(() => {
        fireCounts.set(signature, (fireCounts.get(signature) ?? 0) + 1);
        if (repeats) timer.dueAt = now() + delay;
        else timers.delete(id);
        typeof handler === "function" ? handler.apply(window, args) : (0, eval)(handler);
      }, delay);
      const timer = { signature, delay, repeats, dueAt: now() + delay };
      timers.set(id, timer);
      return id;
    });
    wrapMethod(window, clearName, (native, _, [id]) => (timers.delete(id), native(id)));
  }

  // A timer that keeps firing without progress is polling or an animation.
  function shouldWaitForTimer({ signature, delay, repeats, dueAt }) {
    if (dueAt > progressAt + TIMER_HORIZON_MS) return false;
    if (!repeats && !fireCounts.has(signature)) return true;
    if (!pollingTimers.has(signature) && delay <= 500 && dueAt < progressAt + COUNTDOWN_MS) return true;
    return delay <= 1000 && (fireCounts.get(signature) ?? 0) < (!repeats ? 3 : delay <= 250 ? 2 : 1);
  }

  const countCalls = (increment) => (native, self, args) => (increment(), native.apply(self, args));
  wrapMethod(window, "requestAnimationFrame", countCalls(() => changeCount++));
  wrapMethod(MessagePort.prototype, "postMessage", countCalls(() => messageCount++));
  wrapMethod(window, "requestIdleCallback", (_, __, [callback]) =>
    setTimeout(() => {
      const deadline = now() + IDLE_PERIOD_MS;
      callback({ didTimeout: false, timeRemaining: () => Math.max(0, deadline - now()) });
    }),
  );
  wrapMethod(window, "cancelIdleCallback", (_, __, [id]) => clearTimeout(id));
  for (const name of ["json", "text", "arrayBuffer", "blob"]) {
    wrapMethod(Response.prototype, name, (native, self) => {
      bodyReadCount++;
      return native.call(self).finally(() => bodyReadCount--);
    });
  }

  const mutationObserver = new MutationObserver(() => (changeCount++, (mutationAt = now())));
  const observeMutations = (root) =>
    mutationObserver.observe(root, {
      subtree: true,
      childList: true,
      characterData: true,
      attributeFilter: ["href"],
    });
  observeMutations(document);
  wrapMethod(Element.prototype, "attachShadow", (native, self, args) => {
    const root = native.apply(self, args);
    attachedRoots.set(self, root);
    observeMutations(root);
    return root;
  });

  const metricObserver = new PerformanceObserver((list) => list.getEntries().forEach(recordMetric));
  function recordMetric(entry) {
    if (entry.entryType !== "layout-shift") lcpMs = entry.startTime;
    else if (!entry.hadRecentInput) layoutShifts.push(entry);
  }
  for (const type of ["largest-contentful-paint", "layout-shift"]) {
    if (PerformanceObserver.supportedEntryTypes.includes(type)) metricObserver.observe({ type });
  }

  // Cumulative Layout Shift: the largest sum of shifts under 1 s apart, within a window of 5 s.
  function computeCls() {
    let [maxSum, sum, firstAt, lastAt] = [0, 0, -Infinity, -Infinity];
    for (const { startTime, value } of layoutShifts) {
      if (startTime - lastAt > 1000 || startTime - firstAt > 5000) [sum, firstAt] = [0, startTime];
      [sum, lastAt] = [sum + value, startTime];
      maxSum = Math.max(maxSum, sum);
    }
    return maxSum;
  }

  // The parser attaches declarative roots without `attachShadow`, so the DOM is searched.
  function listShadowRoots() {
    const roots = [document];
    for (const parent of roots) {
      for (const element of parent.querySelectorAll("*")) {
        const root = element.shadowRoot ?? attachedRoots.get(element);
        if (root) roots.push(root);
      }
    }
    return roots.slice(1);
  }

  const getVisibleText = (shadowRoots) =>
    [document.body, ...shadowRoots.flatMap((root) => [...root.children])]
      .map((element) => (element?.matches("style, script") ? "" : (element?.innerText ?? "")))
      .join("\n");

  const isLoading = (text) =>
    !text.trim() ||
    /^\s*(loading|please wait)\b.{0,20}$/im.test(text) ||
    document.querySelector("[aria-busy=true]") !== null;

  function recordProgress() {
    progressAt = now();
    for (const signature of fireCounts.keys()) fireCounts.set(signature, 0);
  }

  function checkDomGrowth() {
    const size = (document.body?.textContent.length ?? 0) + 10 * document.all.length;
    if (size > maxDomSize + 9 && now() < requestAt + GROWTH_HORIZON_MS) recordProgress();
    maxDomSize = Math.max(maxDomSize, size);
  }

  async function waitUntilDomIdle(minIdleMs) {
    for (;;) {
      const [oldChangeCount, oldMessageCount] = [changeCount, messageCount];
      await waitForFrame();
      const hasChanged = changeCount !== oldChangeCount;
      if (hasChanged) checkDomGrowth();
      const idleMs = now() - progressAt;
      const isBusy =
        document.readyState === "loading" ||
        idleMs < minIdleMs ||
        (hasChanged && idleMs < ANIMATION_MS) ||
        (idleMs < TIMER_HORIZON_MS &&
          (bodyReadCount || messageCount !== oldMessageCount || document.readyState !== "complete")) ||
        [...timers.values()].some(shouldWaitForTimer);
      if (!isBusy) return;
      if (!hasChanged) await sleep(5);
    }
  }

  function serializeDom(shadowRoots) {
    const root = document.documentElement;
    if (!root) return "";
    for (const input of root.querySelectorAll("input[type=password][value]")) {
      input.value = input.value; // sets the dirty flag, so the value outlives the attribute
      input.removeAttribute("value");
    }
    const isHtml = document.contentType === "text/html";
    let inner = (isHtml && root.getHTML?.({ shadowRoots, serializableShadowRoots: true })) || root.innerHTML;
    // Rules that scripts insert through the CSSOM are not in the markup.
    const rules = [...document.styleSheets, ...(document.adoptedStyleSheets ?? [])]
      .filter((sheet) => !sheet.href && !sheet.ownerNode?.textContent)
      .flatMap((sheet) => [...sheet.cssRules].map((rule) => rule.cssText.replaceAll("</", "<\\/")));
    if (rules.length) inner = inner.replace("</head>", () => `<style>${rules.join("")}</style></head>`);
    const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
    const emptyRoot = document.implementation.createHTMLDocument().importNode(root).outerHTML;
    return doctype + emptyRoot.replace(/<\/html>$/, () => `${inner}</html>`);
  }

  // Returns the JSON of a `DomSnapshot`.
  function takeSnapshot(includeText) {
    const shadowRoots = listShadowRoots();
    const text = getVisibleText(shadowRoots);
    metricObserver.takeRecords().forEach(recordMetric);
    const elements = document.querySelectorAll("title, h1, meta[name=description], link[rel=canonical]");
    const signatures = [...timers.values()].map((timer) => timer.signature.toWellFormed());
    return stringify({
      url: location.href,
      html: serializeDom(shadowRoots).toWellFormed(),
      text: includeText ? text.toWellFormed() : "",
      identifying_elements: removePrototype([...elements].map((element) => element.outerHTML.toWellFormed())),
      polling_timers: removePrototype(signatures.filter((signature) => fireCounts.get(signature) > 1)),
      is_loading: isLoading(text),
      cookies: location.protocol.startsWith("http") ? document.cookie : "",
      load_ms: Math.max(mutationAt, requestAt) - routeChangedAt,
      lcp_ms: routeChangedAt ? null : lcpMs,
      cls: routeChangedAt || lcpMs === null ? null : computeCls(),
    });
  }

  Object.defineProperty(window, "__crawlers", {
    value: {
      takeSnapshot,

      // `minIdleMs` is null if there was no network activity since the previous call.
      async waitUntilIdle(minIdleMs, includeText, pollingSignatures) {
        pollingTimers = new Set(pollingSignatures);
        if (minIdleMs !== null) (requestAt = now()), recordProgress();
        await waitUntilDomIdle(minIdleMs ?? 0);
        return takeSnapshot(includeText);
      },

      // For a page that is loading with no pending request. Returns false on timeout.
      async waitForChange() {
        const oldChangeCount = changeCount;
        const hasTimeLeft = () => now() < progressAt + LOADING_TIMEOUT_MS;
        while (hasTimeLeft() && changeCount === oldChangeCount) await sleep(10);
        return hasTimeLeft();
      },

      changeRoute(url) {
        const { href: oldURL, hash: oldHash } = location;
        [routeChangedAt, maxDomSize] = [now(), 0];
        for (const [id, timer] of timers) if (timer.repeats) timers.delete(id);
        fireCounts.clear();
        scrollTo(0, 0);
        history.pushState(null, "", url);
        dispatchEvent(new PopStateEvent("popstate", { state: null }));
        if (location.hash !== oldHash) {
          dispatchEvent(new HashChangeEvent("hashchange", { oldURL, newURL: location.href }));
        }
      },

      // Scrolls one screen at a time, so that lazy content loads. Returns whether anything moved.
      async scrollDown() {
        const isScrollable = (element) =>
          element.clientHeight > 200 &&
          element.scrollHeight > element.clientHeight + 1 &&
          /auto|scroll/.test(getComputedStyle(element).overflowY);
        const panes = [...document.querySelectorAll("body, body *")].filter(isScrollable);
        let hasMoved = false;
        for (const pane of [document.scrollingElement, ...panes]) {
          for (let step = 0; step < 50; step++) {
            const oldTop = pane.scrollTop;
            pane.scrollBy({ top: pane.clientHeight, behavior: "instant" });
            if (pane.scrollTop === oldTop) break;
            hasMoved = true;
            await waitForFrame();
          }
        }
        return hasMoved;
      },
    },
  });
})();
