"""A user's Scrapy project. The two runs of a spider differ only in whether it has the add-on."""

import os
import sys

from scrapy.downloadermiddlewares import cookies
from tldextract import TLDExtract

SPIDER_MODULES = [os.environ["DIFFERENTIAL_MODULE"]]
ADDONS = {path: index for index, path in enumerate(os.environ["DIFFERENTIAL_ADDONS"].split())}
EXTENSIONS = {"tests.differential.recorder.RunRecorder": 0}
FEEDS = {"items.jsonl": {"format": "jsonlines", "mode": "overwrite"}}
if "DIFFERENTIAL_DEFAULTS" not in os.environ:
    USER_AGENT = "shopbot/1.0"
    ROBOTSTXT_OBEY = False
LOG_LEVEL = "WARNING"
LOG_VERSIONS = []
TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False

# By default, Scrapy downloads the public suffix list. This uses the bundled copy.
cookies._split_domain = TLDExtract(
    suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True
)


def require_loopback(event, arguments):
    """End the process before it resolves, or connects to, any host but the loopback site."""
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in ("127.0.0.1", "::1", "localhost"):
        os.write(2, f"{event} for {host!r}, which is not a loopback host\n".encode())
        os._exit(70)


sys.addaudithook(require_loopback)
