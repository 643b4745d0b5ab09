"""A spider's own requests, callbacks and items."""
