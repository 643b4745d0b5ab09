"""Every real site, by name."""

from tests.sites.cgit import Cgit
from tests.sites.django_admin import DjangoAdmin
from tests.sites.docsify import Docsify
from tests.sites.dokuwiki import DokuWiki
from tests.sites.mediawiki import MediaWiki
from tests.sites.mkdocs import MkDocs
from tests.sites.nextjs import NextJs
from tests.sites.vitepress import VitePress
from tests.sites.wordpress import WordPress, WordPressAdmin

_SITE_CLASSES = (
    *(WordPressAdmin, NextJs, MediaWiki, VitePress, WordPress),
    *(DjangoAdmin, MkDocs, DokuWiki, Docsify, Cgit),
)
SITES = {site_class.name: site_class for site_class in _SITE_CLASSES}
