"""The `crawlers` command: `scrapy` with this project's settings, from any directory."""

import gc
import os


def main() -> None:
    os.environ.setdefault("SCRAPY_SETTINGS_MODULE", "crawlers.settings")
    # Imports create no garbage, and collections would take a tenth of the start-up time.
    gc.set_threshold(50_000)
    from scrapy.cmdline import execute

    execute()


if __name__ == "__main__":
    main()
