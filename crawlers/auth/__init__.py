"""Credentials, cookies, logins and the redaction of secrets."""
