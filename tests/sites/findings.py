"""The errors and warnings that are true of the real sites. Any other is a fault of the report."""

import re
from typing import NamedTuple


class TrueFinding(NamedTuple):
    site_pattern: str
    check_pattern: str
    path_pattern: str
    reason: str


TRUE_FINDINGS = (
    TrueFinding(".*", "slow_pages", ".*", "The time is measured, and the tests share the cores."),
    TrueFinding(
        "wordpress.*",
        "near_duplicates",
        r"/(author/admin/|category/uncategorized/|\d{4}/\d\d/)?(page/\d/)?",
        "The one author's archive lists the posts of the home page, and the month of the "
        "installation lists the one post of the default category.",
    ),
    TrueFinding("wordpress", "orphans", "/sample-page/", "The theme has no menu that links to it."),
    TrueFinding(
        "wordpress-admin",
        "duplicate_titles|near_duplicates",
        "/wp-admin/.*",
        "A screen has one title for every object and sort order, and no noindex or canonical.",
    ),
    TrueFinding(
        "wordpress-admin",
        "duplicate_titles|near_duplicates",
        "/(?!wp-admin/).*",
        "The previews of drafts and of themes repeat public pages, with no noindex or canonical.",
    ),
    TrueFinding(
        "wordpress-admin",
        "broken_anchors",
        r"/article-[02]/#comment-\d",
        "The dashboard links to comments that await approval, which their posts do not show.",
    ),
    TrueFinding(
        "mediawiki",
        "broken_links",
        "/index.php/Generated_wiki:(About|General_disclaimer|Privacy_policy)",
        "The footer links to pages that nobody has written, whose status is 404.",
    ),
    TrueFinding(
        "mediawiki",
        "broken_links",
        "/index.php/Special:WhatLinksHere/.*",
        "Its status is 404 when the list is empty.",
    ),
    TrueFinding(
        "dokuwiki",
        "canonical_faults",
        r"/doku.php\?id=start",
        "Its canonical URL is /, which redirects to it.",
    ),
    TrueFinding(
        "cgit",
        "duplicate_titles|near_duplicates",
        ".*",
        "Most views have the site's or the repository's title, and each has several URLs.",
    ),
)


def is_true_finding(site, check, row):
    values = site.name, check, row["url"].removeprefix(site.origin)
    return any(
        all(map(re.fullmatch, finding[:3], values, strict=True)) for finding in TRUE_FINDINGS
    )
