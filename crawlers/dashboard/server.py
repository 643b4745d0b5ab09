"""Serves the dashboard until it is interrupted."""

import asyncio
import signal
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web
from scrapy.settings import Settings

from crawlers.dashboard.access import AccessControl, is_loopback
from crawlers.dashboard.app import DashboardApp
from crawlers.dashboard.file_cache import FileCache
from crawlers.dashboard.launcher import CrawlLauncher
from crawlers.dashboard.routing import build_application
from crawlers.dashboard.users import UserStore
from crawlers.errors import UsageError, translate_os_errors
from crawlers.storage.repository import CrawlRepository
from crawlers.terminal import get_command_name


async def serve_dashboard(
    repository: CrawlRepository,
    settings: Settings,
    users: UserStore,
    address: tuple[str, int],
    allowed_hosts: Collection[str],
    config_path: str | None,
) -> None:
    """Listen on `address`, print the URL, and serve until SIGTERM or cancellation."""
    host, port = address
    if (allowed_hosts or not is_loopback(host)) and not users.exists():
        flag = "--allow-host" if allowed_hosts else f"--host {host}"
        raise UsageError(
            f"{flag} exposes the dashboard, which is allowed only once it has users. Add one: "
            f"{get_command_name()} dashboard --add-user NAME --role admin"
        )
    with TemporaryDirectory(prefix="crawlers-") as directory:
        launcher = CrawlLauncher(repository, settings, config_path)
        dashboard = DashboardApp(repository, launcher, FileCache(settings, Path(directory)))
        app = build_application(dashboard.build_routes(), AccessControl(users, host, allowed_hosts))
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            with translate_os_errors(f"listen on {host}, port {port}"):
                await web.TCPSite(runner, host, port).start()
            netloc = f"{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
            print(f"The dashboard is at http://{netloc}/", flush=True)
            terminated = asyncio.Event()
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated.set)
            await terminated.wait()
        finally:
            await runner.cleanup()
