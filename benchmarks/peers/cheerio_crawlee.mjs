// Crawlee for JavaScript's CheerioCrawler, keeping each page's URL and title. Its queue is in memory.
import { writeFileSync } from "node:fs";
import { CheerioCrawler, Configuration, log } from "@crawlee/cheerio";

log.setLevel(log.LEVELS.OFF);
const rows = [];
const crawler = new CheerioCrawler(
  {
    minConcurrency: 32,
    maxConcurrency: 32,
    maxRequestRetries: 0,
    async requestHandler({ request, response, $, enqueueLinks }) {
      if (response.statusCode !== 200) return;
      rows.push({ url: request.url.split("#")[0], title: $("title").first().text() });
      await enqueueLinks();
    },
  },
  new Configuration({ persistStorage: false }),
);
await crawler.run([process.argv[2]]);
writeFileSync("pages.jsonl", rows.map((row) => JSON.stringify(row) + "\n").join(""));
