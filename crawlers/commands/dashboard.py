import argparse
import asyncio
import getpass
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand

from crawlers.cli import StoredCrawlCommand, print_lines
from crawlers.errors import UsageError

if TYPE_CHECKING:
    from crawlers.storage.repository import CrawlRepository


class Command(StoredCrawlCommand):
    """Serve the web interface"""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        ScrapyCommand.add_options(self, parser)
        add_argument = parser.add_argument
        add_argument("--host", default="127.0.0.1", help="the bind address (default: 127.0.0.1)")
        add_argument("--port", type=int, default=8080, help="default: 8080")
        add_argument("--allow-host", metavar="NAME", action="append", help="a host name to accept")
        add_argument("--config", metavar="FILE", help="a TOML file with saved jobs")
        add_argument("--add-user", metavar="NAME", help="add or update a user (reads a password)")
        add_argument("--role", choices=("viewer", "operator", "admin"), default="viewer")
        add_argument("--remove-user", metavar="NAME")

    def run_command(self, repository: CrawlRepository, opts: argparse.Namespace) -> None:
        from crawlers.dashboard.server import serve_dashboard
        from crawlers.dashboard.users import Role, UserStore
        from crawlers.storage.repository import get_setting

        assert self.settings is not None
        users_path = get_setting(self.settings, "DASHBOARD_USERS")
        users = UserStore(Path(users_path or repository.paths.directory / "users.json"))
        if opts.add_user:
            users.add_user(opts.add_user, _read_password(), Role[opts.role.upper()])
            print_lines(f"{opts.add_user} may now sign in as {opts.role}. Saved in {users.path}.")
        elif opts.remove_user:
            users.remove_user(opts.remove_user)
            print_lines(f"Removed {opts.remove_user}.")
        elif not 0 <= opts.port < 2**16:
            raise UsageError(f"Invalid --port {opts.port}. Use a number from 0 to 65535.")
        else:
            address, hosts = (opts.host, opts.port), opts.allow_host or []
            server = serve_dashboard(repository, self.settings, users, address, hosts, opts.config)
            asyncio.run(server)


def _read_password() -> str:
    return getpass.getpass() if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
