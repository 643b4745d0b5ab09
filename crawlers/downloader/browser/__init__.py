"""Rendering. Nothing imports Playwright until a page needs it."""
