"""The spider arguments: their model, and loading from `-a`, the environment and a file."""

from crawlers.options.load import gather_arguments, validate_options
from crawlers.options.model import CrawlOptions

__all__ = ["CrawlOptions", "gather_arguments", "validate_options"]
