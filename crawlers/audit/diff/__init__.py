"""Compares two crawls."""
