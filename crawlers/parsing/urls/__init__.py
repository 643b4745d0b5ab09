"""Pure functions of URLs: resolution, fingerprints, patterns, scope and safety."""
