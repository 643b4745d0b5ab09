"""The web interface. Each page is also served as JSON under `/api`."""
