from crawlers.audit.tree import build_tree, format_markdown_tree, format_text_tree


def test_tree_adds_missing_parents_and_applies_depth_and_width_limits():
    pages = {"/": None, "/a": "301", "/a/": None, "/x/y/[z]?q=1": "404"}
    pages |= {f"/a/{number}": None for number in (10, 9, 8)}
    tree = build_tree((f"http://s{path}", outcome) for path, outcome in pages.items())
    assert [*format_text_tree(tree, 2, 3)] == [
        "http://s (7 pages)",
        "├── a (5 pages)",
        "│   ├── 8",
        "│   ├── 9",
        "│   ├── 10",
        "│   └── and 1 more, with 1 page",
        "└── x (1 page, no page itself)",
        "    └── y (1 page, no page itself)",
    ]
    assert [*format_markdown_tree(tree, 9, 9)][-2:] == [
        "      - \\[z\\] (1 page, no page itself)",
        "        - [?q=1](http://s/x/y/[z]?q=1) (404)",
    ]
