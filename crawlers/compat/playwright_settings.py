"""The treatment of each of scrapy-playwright's settings."""

from crawlers.compat.treatments import IMPLEMENTED, Treatment, assign_treatment, refuse_with

SETTINGS: dict[str, Treatment] = {}
