"""Deterministic articles, from which each site is seeded."""

import random
from dataclasses import dataclass
from itertools import product

_SYLLABLES = ("ba", "de", "fi", "go", "ku", "la", "me", "ni", "po", "ru", "sa", "te", "vo", "zi")
_WORDS = ["".join(syllables) for syllables in product(_SYLLABLES, repeat=3)]
_STOP_WORDS = ("the", "of", "and", "is", "with", "for")
CATEGORIES = ("guides", "reference", "tutorials")


@dataclass(frozen=True)
class Article:
    slug: str
    title: str
    category: str
    summary: str
    sections: dict[str, str]
    """The paragraph under each heading."""
    related_slugs: list[str]

    def format_markdown(self, link_template):
        """Return the article as Markdown. `link_template` formats a slug as a link's target."""
        sections = "".join(f"## {heading}\n\n{text}\n\n" for heading, text in self.sections.items())
        links = "".join(
            f"- [{slug}]({link_template.format(slug)})\n" for slug in self.related_slugs
        )
        return f"# {self.title}\n\n{self.summary}\n\n{sections}{links}"


def generate_sentence(rng, word_count=12):
    words = [rng.choice(_STOP_WORDS if index % 3 == 2 else _WORDS) for index in range(word_count)]
    return f"{' '.join(words).capitalize()} {rng.choice(_WORDS)}."


def generate_articles(article_count, section_count=3):
    rng = random.Random(1)
    return [
        Article(
            slug=f"article-{index}",
            title=f"Article {index} {rng.choice(_WORDS)}",
            category=CATEGORIES[index % len(CATEGORIES)],
            summary=generate_sentence(rng),
            sections={
                f"About {word}": " ".join(generate_sentence(rng) for _ in range(4))
                for word in rng.sample(_WORDS, section_count)
            },
            related_slugs=[f"article-{(index + step) % article_count}" for step in (1, 5)],
        )
        for index in range(article_count)
    ]
