"""A site with one fault for every check, and the expected findings."""

import random
from string import ascii_lowercase

from tests.support.site import StubResponse, build_redirect, build_sitemap, build_text_response


def generate_text(seed, word_count=160):
    """Return deterministic sentences of random words."""
    rng = random.Random(seed)
    words = ("".join(rng.choices(ascii_lowercase, k=rng.randint(2, 7))) for _ in range(word_count))
    return " ".join(word + "." * (index % 12 == 11) for index, word in enumerate(words))


def build_valid_page(name, body="", head="", **overrides):
    """Return HTML that passes every check. `overrides` replace elements; None omits one."""
    contents = {
        "title": name,
        "description": name,
        "h1": name,
        "text": generate_text(name),
    } | overrides
    templates = {
        "title": "<title>{}</title>",
        "description": '<meta name=description content="{}">',
        "h1": "<h1>{}</h1>",
        "text": "<p>{}</p>",
    }
    html = {
        key: "" if text is None else templates[key].format(text) for key, text in contents.items()
    }
    return (
        f"<!doctype html><html lang=en><meta charset=utf-8>{html['title']}"
        f"{html['description']}{head}"
        f"<nav><a href=/>Home</a></nav><main>{html['h1']}{html['text']}{body}</main>"
    )


def build_anchor(href, label="go"):
    return f'<a href="{href}">{label}</a> '


def build_canonical_link(href):
    return f'<link rel=canonical href="{href}">'


def build_hreflang_links(**urls):
    return "".join(f"<link rel=alternate hreflang={code} href={url}>" for code, url in urls.items())


NOINDEX = "<meta name=robots content=noindex>"


def add_faulty_pages(site, external_site):
    """Populate the https `site` and the http `external_site`. Return the URLs by check."""
    external_site.pages |= {
        "/fine": "",
        "/busy": StubResponse(status=403),
        "/pic.png": StubResponse(type="image/png"),
    }
    external_site.pages["/no-description"] = ""
    external_site.pages["/robots.txt"] = build_text_response("User-agent: *\nDisallow: /private")
    hrefs = [
        *("/to-gone", "/loop", "/hop1", "/moved", "http://[oops"),
        *("/anchors#here", "/anchors#caf%C3%A9", "/anchors#old", "/anchors#x%20y"),
        *("/moved#here", "#top", "/anchors#nowhere", f"{external_site.url}/private/x#y"),
        *("/file.txt#line=3", "mailto:a@b.test"),
        *(f"{external_site.url}/{name}" for name in ("fine", "busy", "dead")),
    ]
    images = "<img src=/ok.png><img src=/ok.png?2 alt><img src=/none.png alt=None>"
    pages = {
        "/links": build_valid_page(
            "links", build_anchor("/gone", "Lost") + "".join(map(build_anchor, hrefs))
        ),
        "/anchors": build_valid_page(
            "anchors",
            "<p id=here><p id=x%20y><p id=café><a name=old></a><a href=#edit role=button>Edit</a>"
            "<a href=#edit>Cancel</a><a href=#menu aria-expanded=false>Menu</a>"
            "<a href=#save class='primary button'>Save</a>",
        ),
        "/images": build_valid_page(
            "images", f"{images}<img src={external_site.url}/pic.png alt=Other>"
        ),
        "/script": build_valid_page("script", "<script>undefinedName()</script>"),
        "/data": build_valid_page("data", head="<script type=application/ld+json>{oops}</script>"),
        "/no-title": build_valid_page("a", title=None),
        "/no-description": build_valid_page(
            "b", head=build_canonical_link(external_site.url + "/no-description"), description=None
        ),
        "/no-h1": build_valid_page("c", h1=None),
        "/two-h1": build_valid_page("d", "<h1>Again</h1>"),
        "/twin1": build_valid_page("e", title="Twin", description="Twin", h1="Twin"),
        "/twin2": build_valid_page("f", title="Twin", description="Twin", h1="Twin"),
        "/twin3": build_valid_page(
            "e", head=build_canonical_link("/twin1"), title="Twin", description="Twin", h1="Twin"
        ),
        "/near1": build_valid_page("g", text=generate_text(1, 400)),
        "/near2": build_valid_page("h", text=generate_text(1, 400) + " and a few more words"),
        "/thin": build_valid_page("i", text="Hardly anything."),
        "/slow": StubResponse(build_valid_page("j"), delay=1.2),
        "/large": build_valid_page("k", f"<!--{' ' * 1_000_000}-->"),
        "/bad-canonical": build_valid_page("l", head=build_canonical_link("/nothing")),
        "/en": build_valid_page(
            "en",
            head=build_canonical_link("/en") + build_hreflang_links(en="/en", de="/de", fr="/fr"),
        ),
        "/de": build_valid_page("de", head=build_hreflang_links(en="/en", de="/de")),
        "/fr": build_valid_page("fr"),
        "/hidden": build_valid_page("hidden", head=NOINDEX, description=None, title="Twin"),
        "/d1": build_valid_page("d1", build_anchor("/d2")),
    }
    site.pages |= pages | {
        f"/d{depth}": build_valid_page(f"d{depth}", build_anchor(f"/d{depth + 1}") * (depth < 5))
        for depth in range(2, 6)
    }
    sitemap_urls = (
        site.url + path for path in ("/", "/en", "/orphan", "/hidden", "/removed", "/moved")
    )
    site.pages |= {
        "/": build_valid_page("home", "".join(map(build_anchor, pages))),
        "/orphan": build_valid_page("orphan"),
        "/to-gone": build_redirect("/gone"),
        "/loop": build_redirect("/loop2"),
        "/loop2": build_redirect("/loop"),
        "/hop1": build_redirect("/hop2"),
        "/hop2": build_redirect("/fr"),
        "/moved": build_redirect("/anchors", 301),
        "/file.txt": build_text_response("Plain"),
        **dict.fromkeys(("/ok.png", "/ok.png?2"), StubResponse(type="image/png")),
        "/sitemap.xml": build_sitemap(*sitemap_urls),
    }
    duplicate_paths = ["/twin1", "/twin2"]
    return {
        "broken_links": ["/gone", "/loop", "/to-gone", f"{external_site.url}/dead"],
        "broken_resources": ["/none.png"],
        "redirect_loops": ["/loop"],
        "malformed_links": ["http://[oops"],
        "mixed_content": [f"{external_site.url}/pic.png"],
        "js_errors": ["/script"],
        "broken_in_sitemap": ["/removed"],
        "missing_titles": ["/no-title"],
        "broken_anchors": ["/anchors#nowhere"],
        "canonical_faults": ["/bad-canonical"],
        "hreflang_faults": ["/en"],
        "noindex_in_sitemap": ["/hidden"],
        "redirect_chains": ["/hop1"],
        "duplicate_titles": duplicate_paths,
        "near_duplicates": ["/near1", "/near2"],
        "orphans": ["/orphan"],
        "images_without_alt": ["/ok.png"],
        "accessibility": [],
        "bad_structured_data": ["/data"],
        "slow_pages": ["/slow"],
        "large_pages": ["/large"],
        "links_to_redirects": ["/hop1", "/moved"],
        "redirects_in_sitemap": ["/moved"],
        "missing_descriptions": ["/no-description"],
        "duplicate_descriptions": duplicate_paths,
        "missing_headings": ["/no-h1"],
        "duplicate_headings": duplicate_paths,
        "multiple_headings": ["/two-h1"],
        "thin_pages": ["/thin"],
        "deep_pages": ["/d5"],
    }
