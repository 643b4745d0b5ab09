"""Real web software with generated content. `python -m tests.sites --help` lists the commands."""
