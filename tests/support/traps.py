"""Crawler traps, and large finite sites that resemble them. Each function maps a path to HTML."""

import random
import re
import uuid
from calendar import month_name
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from tests.support.site import build_link_page

WORDS = "amber birch cedar delta ember fjord grove heath inlet jetty".split()  # noqa: SIM905


def _parse_query(path):
    return dict(parse_qsl(urlsplit(path).query))


def _build_paragraph(seed):
    return "<p>" + " ".join(random.Random(seed).choices(WORDS, k=30))


def build_growing_path_page(path):
    return build_link_page("a/b/") + f"<p>You are at {path}"


def build_branching_path_page(path):
    return build_link_page(*(f"{word}/" for word in WORDS)) + "<p>Welcome"


def build_growing_query_page(path):
    return build_link_page(f"{path}&again=1")


def build_nested_url_page(path):
    return build_link_page(f"/login?next={quote(path, safe='')}")


def build_calendar_page(path):
    year, month = map(int, path.rpartition("=")[2].split("-"))
    steps = [divmod(year * 12 + month - 1 + step, 12) for step in (1, -1, 12)]
    days = "".join(f"<td>{day}" for day in range(1, 29 + month % 3))
    hrefs = [f"/events?month={target_year}-{number + 1:02}" for target_year, number in steps]
    return (
        build_link_page(*hrefs, title=f"{month_name[month]} {year}")
        + f"<table>{days}</table>No events"
    )


def build_numbered_calendar_page(path):
    year, month = divmod(number := int(path.rpartition("/")[2]), 12)
    return f"<h1>{month_name[month + 1]} {2000 + year}</h1><a href={number + 1}>Next month</a>"


def build_filter_page(path):
    selected = _parse_query(path)
    combinations = [selected | {word: "on"} for word in WORDS if word not in selected]
    products = random.Random(path).sample(range(20), 12 - len(selected))
    hrefs = [f"/shop?{urlencode(combination)}" for combination in combinations] + [
        f"/product/{n}" for n in products
    ]
    return build_link_page(*hrefs) + f"<h1>{len(products)} results for {', '.join(selected)}</h1>"


def build_empty_listing_page(path):
    return (
        build_link_page(f"/empty?page={int(_parse_query(path)['page']) + 1}") + "<p>Nothing found"
    )


def build_pagination_handler(length, words=True):
    def build_page(path):
        number = int(_parse_query(path)["page"])
        next_hrefs = [f"?page={number + 1}&sort=new"] if number < length else []
        return (
            build_link_page(*next_hrefs, title=f"Page {number}") + _build_paragraph(number) * words
        )

    return build_page


def build_daily_rates_page(path):
    day = int(path[-2:]) + 28 * (int(path[-5:-3]) - 1)
    next_hrefs = [f"2020-{day // 28 + 1:02}-{day % 28 + 1:02}"] if day < 300 else []
    return build_link_page(*next_hrefs) + f"<td>{100 + day}.25"


def build_directory_page(path):
    """A directory listing in which every directory has the same subdirectories."""
    return build_link_page(*(["docs/", "src/"] if path.count("/") < 5 else [])) + _build_paragraph(
        path
    )


NOINDEX = "<meta name=robots content=noindex>"


def _build_article(seed, *hrefs):
    return build_link_page(*hrefs, title=f"Article {seed}") + _build_paragraph(str(seed))


def build_token_page(path):
    """Five pages, each of which writes a new token into its links."""
    token = uuid.uuid4()
    return _build_article(urlsplit(path).path, *(f"/p{n}?token={token}" for n in range(5)))


def build_path_filter_page(path):
    selected = path.strip("/").split("/")[1:]
    products = random.Random(path).sample(range(20), 12 - len(selected))
    hrefs = [f"/shop/{'/'.join(sorted([*selected, word]))}/" for word in {*WORDS} - {*selected}]
    links = [f"<a href={href}>Filter</a>" for href in sorted(hrefs)]
    return build_link_page(*(f"/product/{n}" for n in products), title="Shop") + "".join(links)


def build_admin_page(path):
    """A `noindex` table of 34 objects with sortable columns and filters."""
    if match := re.match(r"/admin/(\d+)/change/", path):
        return NOINDEX + _build_article(match[1], "/admin/")
    query = _parse_query(path)
    order = query.get("o", "").split(".")
    queries = [
        query | {"o": ".".join([n, *filter(None, order)])} for n in "12345" if n not in order
    ]
    queries += [query | {name: flag} for name in ("staff", "active", "root") for flag in "01"]
    filters = str(sorted(query.items() - {("o", query.get("o"))}))
    rows = random.Random(filters).sample(range(34), 34 if filters == "[]" else 10)
    suffix = "?" + urlencode({"_filters": urlencode(query)}) if query else ""
    return NOINDEX + "".join(
        [f"<a href='/admin/?{urlencode(other)}'>Change the view</a>" for other in queries]
        + [f"<a href='/admin/{n}/change/{suffix}'>Object {n}</a>" for n in rows]
    )


def build_wiki_handler(*utility_templates, head=NOINDEX):
    """Return 200 articles, each with a link to a utility page for each URL template."""
    names = [f"{first}-{second}{n}" for first in WORDS for second in WORDS for n in "ab"]

    def build_page(path):
        if path == "/":
            return build_link_page(*(f"/wiki/{name}" for name in names))
        name = next(name for name in names if name in path)
        if path == f"/wiki/{name}":
            return _build_article(name, *(url.format(name) for url in utility_templates))
        return head.format(name) + _build_article(name) + _build_paragraph(path) * bool(head)

    return build_page


def build_catalog_handler(item_count, build_item, template="/item?id={}"):
    """Return an index page that lists all items. `build_item` gets an item's number."""

    def build_page(path):
        if path == "/":
            return build_link_page(*map(template.format, range(item_count)))
        return build_item(int(re.findall(r"\d+", path)[-1]))

    return build_page


def build_noindex_listing_page(path):
    """100 `noindex` listings, each of which is the only link to an article."""
    if path == "/":
        return build_link_page(*(f"/view?list={n}" for n in range(100)))
    query = _parse_query(path)
    if "list" in query:
        return NOINDEX + build_link_page(f"/view?article={query['list']}")
    return _build_article(path)
