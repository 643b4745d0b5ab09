// Appended to the source of axe-core. Evaluates to the page's violations.
axe.run(document, { resultTypes: ["violations"], iframes: false }).then(({ violations }) =>
  violations.map(({ id, impact, help, nodes }) => ({
    rule: id,
    impact,
    help,
    count: nodes.length,
    elements: nodes.slice(0, 10).map((node) => node.target.join(" ")),
  })),
);
