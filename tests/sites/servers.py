"""nginx, and the servers that run behind it on Unix sockets."""

import os
import pwd
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from string import Template

from tests.sites.base import build_environment
from tests.support.project import wait_until
from tests.support.servers import run_server


def get_system_user():
    return pwd.getpwuid(os.geteuid()).pw_name


def run_nginx(site, root, locations=""):
    """Return a context manager that serves `root`, with more directives in `locations`."""
    template = Template(Path(__file__).with_name("nginx.conf").read_text())
    config = site.data_directory / "nginx.conf"
    values = {"user": get_system_user(), "port": site.port, "root": root, "locations": locations}
    config.write_text(template.safe_substitute(values))
    command = ["nginx", "-p", site.data_directory, "-c", config, "-e", "error.log"]
    return run_server(command, site.port)


@contextmanager
def run_socket_server(command, socket_path, **environment):
    """Run `command`, wait until it has created `socket_path`, and stop it with its children."""
    log_path = socket_path.with_suffix(".log")
    with log_path.open("w") as log:
        process = subprocess.Popen(
            [*map(str, command)],
            env=build_environment(PATH=f"{os.environ['PATH']}:/usr/sbin", **environment),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            process_group=0,
        )
    wait_until(lambda: process.poll() is not None or socket_path.exists(), 120)
    assert process.poll() is None, f"{command[0]} did not start: {log_path.read_text()}"
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(60)


@contextmanager
def run_php_site(site, root, locations="", **environment):
    """Serve the PHP application in `root`, which can read `environment` with `getenv`."""
    socket_path = site.data_directory / "php.sock"
    command = ["php-cgi", "-b", socket_path, "-d", f"session.save_path={site.data_directory}"]
    locations += (
        r"location ~ \.php(/|$) { fastcgi_split_path_info ^(.+?\.php)(/.*)$;"
        f"fastcgi_pass unix:{socket_path}; }}"
    )
    with (
        run_socket_server(command, socket_path, PHP_FCGI_CHILDREN=3, **environment),
        run_nginx(site, root, locations),
    ):
        yield
