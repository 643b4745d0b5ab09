"""Starts `scrapy` commands by forking a process that has already imported the libraries.

Imports take most of the CPU time of a short command, and the tests run over a thousand of them.
Each command is still a process of its own, with its own session, directory and environment.
"""

import gc
import json
import os
import runpy
import select
import socket
import subprocess
import sys
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

PRELOADED_MODULES = (
    "scrapy.cmdline",
    "scrapy.commands.bench",
    "scrapy.commands.check",
    "scrapy.commands.shell",
    "scrapy.core.downloader.handlers.ftp",
    "scrapy.core.downloader.handlers.http11",
    "scrapy.core.engine",
    "scrapy.downloadermiddlewares.cookies",
    "scrapy.downloadermiddlewares.robotstxt",
    "scrapy.extensions.feedexport",
    "scrapy.extensions.remote_control",
    "scrapy.extensions.telnet",
    "twisted.internet.asyncioreactor",
    "crawlers.addon",
    "crawlers.cli",
    "crawlers.handlers",
    "crawlers.scheduler",
)
MESSAGE_SIZE = 1 << 20


class ForkedProcess(subprocess.Popen):
    """A Popen of a Python script whose three standard streams are pipes."""

    def _execute_child(self, args, _executable, _preexec, _close, _fds, cwd, env, *rest):
        pipe_ends = stdin, _, _, stdout, _, stderr = rest[3:9]
        self._channel, remote = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with remote:
            request = json.dumps([list(map(str, args)), str(cwd), env]).encode()
            socket.send_fds(connect_server(), [request], [stdin, stdout, stderr, remote.fileno()])
        self._close_pipe_fds(*pipe_ends)
        self.pid = int(self._channel.recv(32))

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._channel], [], [], timeout)[0]:
            with self._channel:
                self.returncode = int(self._channel.recv(32))
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout if timeout is None else max(timeout, 0)) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode


@cache
def connect_server():
    """Start the server, which exits when the returned socket closes."""
    from tests.support.project import get_clean_environment

    connection, remote = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with remote:
        command = [sys.executable, "-P", __file__, str(remote.fileno())]
        streams = dict.fromkeys(("stdin", "stdout"), subprocess.DEVNULL)
        # The first process exits when the imports are done, and leaves a daemon.
        subprocess.run(
            command, pass_fds=[remote.fileno()], env=get_clean_environment(), check=True, **streams
        )
    return connection


def serve_requests(connection):
    """Fork a supervisor for each request. Return the request only in the command's process."""
    while True:
        request, descriptors, *_ = socket.recv_fds(connection, MESSAGE_SIZE, 4)
        if not request:
            os._exit(0)
        *streams, channel = descriptors
        if intermediate_pid := os.fork():
            os.waitpid(intermediate_pid, 0)
            for descriptor in descriptors:
                os.close(descriptor)
            continue
        connection.close()
        detach_process()
        if pid := os.fork():
            for descriptor in streams:
                os.close(descriptor)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            os.write(channel, b"%d" % status)
            os._exit(0)
        os.setsid()
        os.write(channel, b"%d" % os.getpid())
        for number, descriptor in enumerate(streams):
            os.dup2(descriptor, number)
        for descriptor in descriptors:
            os.close(descriptor)
        return json.loads(request)


def detach_process():
    if os.fork():
        os._exit(0)


def run_script(argv, directory, environment):
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv, sys.orig_argv = argv, [sys.executable, *argv]
    search_path = environment.get("PYTHONPATH", "").split(os.pathsep)
    sys.path[:0] = [str(Path(path).absolute()) for path in search_path if path]
    # The inherited stream objects describe the server's descriptors, which could be files.
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        errors = getattr(sys, name).errors
        mode, buffering = "rww"[number], 1 if name == "stderr" else -1
        stream = open(number, mode, buffering, errors=errors, closefd=False)  # noqa: SIM115
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    runpy.run_path(argv[0], run_name="__main__")


if __name__ == "__main__":
    for module_name in PRELOADED_MODULES:
        import_module(module_name)
    # Every command loads those of plug-ins, and scrapy-poet's imports pytest.
    for entry_point in entry_points(group="scrapy.commands"):
        entry_point.load()
    gc.freeze()
    detach_process()
    run_script(*serve_requests(socket.socket(fileno=int(sys.argv[1]))))
