"""For `scrapyd-deploy`, which builds an egg. The project is described in pyproject.toml."""

from setuptools import setup

setup()
