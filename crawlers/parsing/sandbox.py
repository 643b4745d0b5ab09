"""Reads potentially expensive documents in a subprocess with limits on CPU time and memory.

A native parser cannot be interrupted, so only a process boundary can stop it. The subprocess
starts on demand, serves one document at a time, and exits when its standard input closes.
"""

import asyncio
import copyreg
import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import fields
from functools import partial
from itertools import islice
from operator import attrgetter
from pathlib import Path

from selectolax.lexbor import SelectolaxError

from crawlers.items import Link
from crawlers.parsing import limits
from crawlers.parsing.css import read_css
from crawlers.parsing.html import HtmlDocument, read_html
from crawlers.parsing.limits import LimitExceededError
from crawlers.parsing.text import expose_shadow_roots, parse_html

if sys.platform != "win32":
    import resource

type _ParseTask = Callable[[], HtmlDocument]

_OUT_OF_MEMORY_STATUS = 3
"""The exit status after a failed allocation."""
_RESTART_SIZE = 100_000_000
"""A subprocess that retains more memory than this is replaced."""
_DEPTH_SAMPLE_INTERVAL = 500
_BUFFER_SIZE = 1 << 20


async def check_html(
    html: str, url: str, encoding: str = "utf-8", *, scripts: bool = False
) -> HtmlDocument | None:
    """Raise LimitExceededError unless the page is safe to parse in this process.

    Return the result of `read_html` if the check produced it.
    """
    if limits.is_cheap_html(html, url):
        return None
    return await _sandbox.run_task(partial(_read_page, html, url, encoding, scripts))


async def check_css(css: str, url: str) -> None:
    """Raise LimitExceededError unless the stylesheet is safe to read in this process."""
    if not limits.is_cheap_css(css, url):
        await _sandbox.run_task(partial(_read_stylesheet, css, url))


class _ParserSandbox:
    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "sandbox")
        self._process: subprocess.Popen[bytes] | None = None

    async def run_task(self, task: _ParseTask) -> HtmlDocument | None:
        return await asyncio.wrap_future(self._executor.submit(self._send_task, task))

    def _send_task(self, task: _ParseTask) -> HtmlDocument | None:
        if self._process is None or self._process.poll() is not None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as module; module.serve_tasks()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,
                bufsize=_BUFFER_SIZE,
            )
        process = self._process
        assert process.stdin and process.stdout
        try:
            process.stdin.write(pickle.dumps(task))
            process.stdin.flush()
            response: tuple[HtmlDocument | LimitExceededError | None, bool] = pickle.load(
                process.stdout
            )
        except OSError, EOFError, pickle.UnpicklingError:
            raise _build_exit_error(_stop_process(process)) from None
        result, needs_restart = response
        if needs_restart:
            _stop_process(process)
        if isinstance(result, LimitExceededError):
            raise result
        return result


_sandbox = _ParserSandbox()


def _stop_process(process: subprocess.Popen[bytes]) -> int:
    """Close the pipes and return the exit status."""
    with suppress(OSError), process:
        pass
    return process.wait()


def _build_exit_error(status: int) -> Exception:
    # Native code may crash when an allocation fails.
    if status in (_OUT_OF_MEMORY_STATUS, -signal.SIGSEGV, -signal.SIGABRT):
        return LimitExceededError(
            f"parsing it takes over {limits.MAX_MEMORY // 10**6} MB of memory"
        )
    if sys.platform != "win32" and status == -signal.SIGPROF:
        return LimitExceededError(f"parsing it takes over {limits.MAX_CPU_SECONDS} s of CPU time")
    return RuntimeError(f"the parser subprocess exited with status {status}")


def serve_tasks() -> None:
    """Run pickled tasks from standard input. This is the entry point of the subprocess."""
    # A service manager signals every process, and the crawl still finishes its pages in flight.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if sys.platform != "win32":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # macOS rejects the limit, and an inherited lower limit cannot be raised.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (limits.MAX_MEMORY, limits.MAX_MEMORY))
    # Pickling a link as constructor arguments takes half the time of pickling its slots.
    get_arguments = attrgetter(*(field.name for field in fields(Link)))
    copyreg.pickle(Link, lambda link: (Link, get_arguments(link)))
    gc.freeze()
    try:
        while True:
            result = _run_with_timer(pickle.load(sys.stdin.buffer))
            sys.stdout.buffer.write(pickle.dumps((result, _get_memory_use() > _RESTART_SIZE)))
            sys.stdout.buffer.flush()
    except EOFError:
        return
    except MemoryError, SelectolaxError:
        os._exit(_OUT_OF_MEMORY_STATUS)


def _run_with_timer(task: _ParseTask) -> HtmlDocument | LimitExceededError | None:
    _set_cpu_timer(limits.MAX_CPU_SECONDS)
    try:
        return task()
    except LimitExceededError as error:
        return error.with_traceback(None)
    except MemoryError, SelectolaxError:
        raise
    except Exception:
        # The caller then reads the document itself, and records the exception with its traceback.
        return None
    finally:
        _set_cpu_timer(0)


def _set_cpu_timer(seconds: float) -> None:
    """SIGPROF terminates the process. Unlike wall time, CPU time does not depend on the load."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)


def _get_memory_use() -> int:
    """Return the resident size in bytes, or 0 on a system without procfs."""
    try:
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    except OSError:
        return 0


def _read_page(html: str, url: str, encoding: str, scripts: bool) -> HtmlDocument:
    if limits.may_be_deep(html):
        _check_nesting(html)
    return _check_links(read_html(html, url, encoding, scripts=scripts))


def _read_stylesheet(css: str, url: str) -> HtmlDocument:
    _check_links(HtmlDocument(links=read_css(css, url)))
    return HtmlDocument()


def _check_nesting(html: str) -> None:
    """Enforce `MAX_NESTING`, because analysis and exports take O(depth) time per element."""
    root = parse_html(expose_shadow_roots(html)).root
    # In document order the depth grows by at most 1 per element, so a sample bounds it.
    for element in islice(root.traverse() if root else (), 0, None, _DEPTH_SAMPLE_INTERVAL):
        ancestor, depth = element.parent, 0
        while ancestor is not None and depth <= limits.MAX_NESTING:
            ancestor, depth = ancestor.parent, depth + 1
        if ancestor is not None:
            raise LimitExceededError(f"its elements are nested over {limits.MAX_NESTING:,} deep")


def _check_links(document: HtmlDocument) -> HtmlDocument:
    # One more than the limit shows the caller that there were too many.
    del document.links[limits.MAX_LINKS + 1 :]
    size = sum(
        len(link.url) + len(link.text or "") + len(link.rel or "") for link in document.links
    )
    if size > limits.MAX_LINK_CHARACTERS:
        raise LimitExceededError(f"its links total over {limits.MAX_LINK_CHARACTERS:,} characters")
    return document
