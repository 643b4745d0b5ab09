import pytest

from crawlers.parsing.url_conditions import find_tested_paths

ADD_LINK = "document.body.insertAdjacentHTML('beforeend', '<a href=x>more</a>')"
PADDING = "var unused = 1;" * 200


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (f"if (location.pathname === '/p/7') {ADD_LINK}", ["/p/7"]),
        (f"const path = window.location.pathname; if (path.endsWith('7')) {ADD_LINK}", []),
        (f"if (location.pathname.split('/').pop() % 13 == 0) {ADD_LINK}", []),
        (f"const extra = {{'/a': 1}}[location.pathname]; extra && {ADD_LINK}", ["/a"]),
        (f"{PADDING} if (/7$/.test(location.href)) {ADD_LINK}; {PADDING}", []),
        ("link.href = location.pathname + '?q='; if (ready) document.body.append(link)", None),
        ("if (link.pathname == location.pathname) link.classList.add('active')", None),
        (f"if (location.pathname == '/a') track(); {PADDING} {ADD_LINK}", None),
        (ADD_LINK, None),
    ],
)
def test_only_insertions_that_depend_on_the_url_are_found(script, expected):
    assert find_tested_paths([script]) == expected
