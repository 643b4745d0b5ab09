import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlers.parsing.robots import MAX_ROBOTS_SIZE, get_agent_tokens, parse_directives, read_robots

AGENT_TOKENS = get_agent_tokens(["crawlers/1.0"])


@pytest.mark.parametrize(
    ("text", "path", "expected"),
    [
        ("User-agent: *\nDisallow: /a", "/ab", "Disallow: /a"),
        ("User-agent: *\nDisallow: /a\nAllow: /a/b", "/a/b", None),
        ("User-agent: *\nDisallow: /a\nAllow: /a", "/a", None),
        ("User-agent: *\nDisallow: /\n\nUser-agent: CRAWLERS/2\nDisallow:", "/a", None),
        ("User-agent: crawl\nUser-agent: crawlers-x\nDisallow: /", "/a", None),
        ("User-agent: crawlers\nSitemap: /s\nUser-agent: b\nDisallow: /", "/a", "Disallow: /"),
        ("\ufeffuser-agent : * # all\rdisallow : /*.pdf$ \r", "/a.pdf", "Disallow: /*.pdf$"),
        ("User-agent: *\nDisallow: /*.pdf$", "/a.pdf?x", None),
        ("User-agent: *\nDisallow: /é/%7ea", "/%c3%a9/~a", "Disallow: /é/%7ea"),
        ("User-agent: *\nDisallow: /", "/robots.txt", None),
        ("Disallow: /", "/a", None),
        ("User-agent: *\n" + "#" * (MAX_ROBOTS_SIZE - 26) + "\nDisallow: /private", "/a", None),
    ],
    ids=range(12),
)
def test_the_matching_disallow_rule_is_returned(text, path, expected):
    assert (
        read_robots(text.encode(), AGENT_TOKENS).find_disallow_rule("http://a.test" + path)
        == expected
    )


def test_delay_and_sitemaps():
    text = b"User-agent: x\nCrawl-delay: 9\nAllow: /\nUser-agent: *\nCrawl-delay: .5\nSitemap: /s"
    robots = read_robots(text, AGENT_TOKENS)
    assert (robots.crawl_delay, robots.sitemaps) == (0.5, ["/s"])


BROWSER_AGENT = "Mozilla/5.0 (X11; Linux) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0"


@pytest.mark.parametrize(
    ("user_agent", "expected"),
    [
        ("AcmeBot/1.0 (not Googlebot)", {"acmebot"}),
        ("AcmeBot/1.0 (compatible; Googlebot/2.1) Scrapy/2.20", {"acmebot"}),
        ("360Spider ops@a.test", {"360spider"}),
        ("Mozilla/5.0 (compatible; MyBot/2; like Googlebot; +http://a.test/bot)", {"mybot"}),
        ("Mozilla/5.0 (compatible; MSIE 9.0; Windows NT) MyBot", {"mybot"}),
        (f"{BROWSER_AGENT}; compatible; MyBot/1.1", {"mybot"}),
        (f"{BROWSER_AGENT} Safari/537.36 MyBot/1.1 (not Googlebot)", {"mybot"}),
        (BROWSER_AGENT, set()),
    ],
)
def test_a_user_agent_yields_only_its_product_token(user_agent, expected):
    assert get_agent_tokens([user_agent]) == expected


@given(st.text("ab/*", max_size=8), st.booleans(), st.text("ab/", max_size=10))
def test_wildcards_agree_with_a_regular_expression(pattern, is_anchored, path):
    robots = read_robots(
        f"User-agent: *\nDisallow: /{pattern}{'$' * is_anchored}".encode(), AGENT_TOKENS
    )
    expected = re.match(pattern.replace("*", ".*") + "$" * is_anchored, path)
    assert bool(robots.find_disallow_rule(f"http://a.test/{path}")) == bool(expected)


@given(st.lists(st.sampled_from([b"User-agent:*\n", b"Disallow:/", b"\n"]) | st.binary(max_size=5)))
def test_any_bytes_give_a_rule_that_can_be_stored(parts):
    rule = read_robots(b"".join(parts), AGENT_TOKENS).find_disallow_rule("http://a.test/%FF")
    assert rule is None or rule.encode().startswith(b"Disallow: /")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("NOINDEX, follow", {"noindex", "follow"}),
        ("none", {"none", "noindex", "nofollow"}),
        ("otherbot: noindex, nofollow", set()),
        ("otherbot: noindex, crawlers: nofollow", {"nofollow"}),
        ("max-image-preview: none, noindex", {"noindex"}),
    ],
)
def test_directives_are_filtered_by_agent(value, expected):
    assert parse_directives([value], AGENT_TOKENS) == expected
