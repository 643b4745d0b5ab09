"""Whole crawls at 32 requests in flight, compared with stock Scrapy, Crawlee and wget2."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measure import (
    PEER_PYTHON,
    PEERS,
    Measurement,
    measure_crawler,
    measure_medians,
    measure_peer,
    print_header,
    print_row,
    time_command,
)
from benchmarks.sites import (
    POSTGRESQL_DOCS,
    PYTHON_DOCS,
    SQLITE_DOCS,
    generate_site,
    serve_with_nginx,
)


def run_suite(arguments):
    sites = {
        "Python docs": PYTHON_DOCS,
        "PostgreSQL docs": POSTGRESQL_DOCS,
        "SQLite docs": SQLITE_DOCS,
        "Generated": generate_site(10_000),
    }
    # Node looks for packages beside the script.
    script = shutil.copy(PEERS / "cheerio_crawlee.mjs", PEER_PYTHON.parents[1])
    print_header("Site", "Crawler", "Pages", "Seconds", "Peak MB", "Times as long as one process")
    for site, directory in sites.items():
        with serve_with_nginx(directory) as url:
            crawl = partial(measure_crawler, url, concurrency=32, render="never")
            runs = {"crawlers": crawl, "crawlers, workers=2": partial(crawl, workers=2)}
            if not arguments.no_peers:
                runs["Stock Scrapy"] = partial(measure_peer, "stock_scrapy.py", url)
                runs["Crawlee for Python"] = partial(
                    measure_peer, "parsel_crawlee.py", url, python=PEER_PYTHON
                )
                runs["Crawlee for JavaScript"] = partial(measure_peer, script, url, python="node")
            # The SQLite docs link to a backslash: the root to a browser, but not to two peers.
            root = url.removesuffix("index.html")
            results = measure_medians(runs, arguments.repeat, ignored_urls={root, root + "/"})
            if not arguments.no_peers:
                # Its parser misses some links, so its pages are only counted.
                results |= measure_medians({"wget2": partial(_measure_wget, url)}, arguments.repeat)
        for name, result in results.items():
            ratio = result.seconds / results["crawlers"].seconds
            print_row(site, name, len(result.pages), result.seconds, round(result.megabytes), ratio)


def _measure_wget(url):
    """wget2 saves the files, and exits with status 8 after a 404."""
    flags = r"-q -r -l0 -nH --max-threads=8 --reject-regex \.(png|svg|css|js|gif|jpg|txt|py)"
    with tempfile.TemporaryDirectory() as directory:
        usage = time_command(["wget2", *flags.split(), url], directory, expected_codes=(0, 8))
        names = (path.relative_to(directory) for path in Path(directory).rglob("*.html"))
        return Measurement(*usage, {url.replace("index.html", str(name)): None for name in names})
