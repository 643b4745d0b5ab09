"""The signals by which this project's components follow a run. They complement Scrapy's."""

scheduler_opened = object()
"""Sent before `spider_opened`. Handlers may be async."""
scheduler_closing = object()
"""Sent after the pipelines have closed, for the last commit. Handlers may be async."""
scheduler_closed = object()
"""Sent after the last commit and before `spider_closed`, with Scrapy's `reason`."""
message_shown = object()
"""Sent with the `text` of each announcement and summary."""
