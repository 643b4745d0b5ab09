"""The MongoDB store. All crawls share the collections; each document names its crawl."""

import warnings

# Importing pymongo triggers a deprecation warning from cryptography that no user can act on.
warnings.filterwarnings("ignore", module="pymongo.ocsp_support")
