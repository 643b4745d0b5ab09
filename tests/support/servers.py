"""Starts real servers on loopback, and stops them."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager

from tests.support.project import ROOT, wait_until

_PATH = f"{os.environ['PATH']}:/usr/sbin:{ROOT}/.services/bin"


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class ServerProcess:
    """A program that listens on a port. It can be stopped and started again."""

    def __init__(self, command, port, **popen_options):
        program = shutil.which(command[0], path=_PATH)
        assert program, f"{command[0]} is not installed"
        self.command, self.port, self._popen_options = (
            [program, *map(str, command[1:])],
            port,
            popen_options,
        )

    def start(self):
        with tempfile.TemporaryFile() as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, **self._popen_options
            )
            wait_until(lambda: self.process.poll() is not None or is_listening(self.port), 120)
            if self.process.poll() is not None:
                log.seek(0)
                raise AssertionError(f"{self.command[0]} did not start: {log.read()[-2000:]}")

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        self.process.wait(60)


@contextmanager
def run_server(command, port, stop_signal=signal.SIGTERM, **popen_options):
    server = ServerProcess(command, port, **popen_options)
    server.start()
    try:
        yield server
    finally:
        server.stop(stop_signal)


@contextmanager
def run_redis_server(*options):
    """Run Redis with the configuration of compose.yaml, overridden by `options`."""
    port = find_free_port()
    with tempfile.TemporaryDirectory() as directory:
        command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", directory]
        command += ["--save", "", "--appendonly", "yes", *options]
        with run_server(command, port, signal.SIGKILL) as server:
            server.url = f"redis://127.0.0.1:{port}"
            yield server


@contextmanager
def run_mongo_server():
    port = find_free_port()
    with tempfile.TemporaryDirectory() as directory:
        command = ["mongod", "--bind_ip", "127.0.0.1", "--port", port, "--dbpath", directory]
        command += ["--nounixsocket", "--setParameter", "diagnosticDataCollectionEnabled=false"]
        with run_server(command, port, signal.SIGKILL) as server:
            server.url = f"mongodb://127.0.0.1:{port}"
            yield server
