"""Installs real sites, and runs commands in a network namespace that has only loopback."""

import argparse
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.sites.base import build_environment
from tests.sites.catalog import SITES
from tests.sites.namespace import enter_network_namespace
from tests.support.project import ROOT


def install_sites(sites):
    # The order matters: apt installs Apache unless nginx and php-cgi are named first.
    debian_packages = dict.fromkeys(name for site in sites for name in site.debian_packages)
    with ThreadPoolExecutor(len(sites) + 1) as pool:
        command = [ROOT / "tools/install-debian", *debian_packages]
        futures = [pool.submit(subprocess.check_call, command)]
        futures += [pool.submit(site.install) for site in sites]
    for future in futures:
        future.result()


def serve_site(site, command):
    with site.serve():
        arguments = site.get_crawl_arguments() | {"url": site.url}
        variables = {f"CRAWLERS_{name.upper()}": value for name, value in arguments.items()}
        pages_path = site.data_directory / "pages.txt"
        pages_path.write_text("".join(f"{site.origin}{path}\n" for path in site.list_pages()))
        variables |= {
            "SITE_URL": site.url,
            "SITE_PAGES": pages_path,
            "SITE_DATA": site.data_directory,
        }
        print(f"Serving {site.name} at {site.url}", file=sys.stderr)
        rows = site.dump_data()
        status = subprocess.call(command, env=build_environment(**variables))
        for row in sorted(map(str, rows ^ site.dump_data())):
            print(f"Changed data: {row:.200}", file=sys.stderr)
    return status


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.sites", description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    serve = actions.add_parser(
        "serve",
        help="serve one site while a command or a shell runs",
        description="The command gets the crawl's arguments as CRAWLERS_URL and the like, "
        "SITE_URL, SITE_PAGES (a file of the real pages) and SITE_DATA (data and logs).",
    )
    serve.add_argument("site", choices=SITES)
    serve.add_argument("command", nargs=argparse.REMAINDER)
    run = actions.add_parser("run", help="install every site, and run a command that serves them")
    run.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()

    names = [arguments.site] if arguments.action == "serve" else SITES
    sites = [SITES[name]() for name in names]
    install_sites(sites)
    enter_network_namespace()
    command = arguments.command or ["bash"]
    return (
        serve_site(sites[0], command) if arguments.action == "serve" else subprocess.call(command)
    )


if __name__ == "__main__":
    sys.exit(main())
