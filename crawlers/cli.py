"""What the commands share. It is outside their package, in which every class is a command."""

import argparse
import asyncio
import gc
import os
import sys
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from scrapy import Spider
from scrapy.commands import ScrapyCommand

from crawlers.errors import CrawlError, UsageError, translate_missing_extra
from crawlers.terminal import escape_controls, print_error

if TYPE_CHECKING:
    from crawlers.storage.repository import CrawlRepository

_RESUME_ADVICE = " Nothing stored is lost: after a fix, the same command continues the crawl."


@contextmanager
def report_errors(command: ScrapyCommand) -> Iterator[None]:
    """Print a CrawlError as one line, and set the exit status of `command`."""
    try:
        with translate_missing_extra():
            yield
    except CrawlError as error:
        print_error(error)
        command.exitcode = 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        command.exitcode = 130
    except BrokenPipeError:
        # A reader such as `head` closed the pipe. Python would raise again when it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def run_spider(
    command: ScrapyCommand, spider: type[Spider] | str, opts: argparse.Namespace
) -> None:
    """Run a crawl to its end. Raises the CrawlError that failed it, if any."""
    from crawlers.extensions.process import tune_process
    from crawlers.invocation import Invocation

    process = command.crawler_process
    assert process
    gc.freeze()
    with tune_process():
        crawler = process.create_crawler(spider)
        (invocation := Invocation("crawl", opts.spargs)).attach_to(crawler)
        task = process.crawl(crawler, **opts.spargs)
        process.start()
    if isinstance(task, asyncio.Task) and not task.cancelled():
        task.result()
    run = invocation.run
    if run and run.error:
        advice = "" if run.outcome and run.outcome.ends_crawl else _RESUME_ADVICE
        raise CrawlError(f"{run.error}{advice}")
    if (run and run.has_failed) or crawler.stats.get_value("finish_reason_error"):
        command.exitcode = 1


def parse_pairs(pairs: list[str]) -> dict[str, str]:
    """Return the values of `-a NAME=VALUE` by name."""
    if invalid_pairs := [pair for pair in pairs if "=" not in pair]:
        raise UsageError(f"Write -a {invalid_pairs[0][:80]} as -a NAME=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs)


def print_lines(*lines: str) -> None:
    print(escape_controls("\n".join(lines)))


def require_confirmation(question: str) -> None:
    """Raise CrawlError unless the user types y or yes."""
    try:
        response = input(f"{question} [y/N] ")
    except EOFError:
        response = ""
    if response.strip().lower() not in ("y", "yes"):
        raise CrawlError("Nothing was changed. Answer y, or give --yes.")


class StoredCrawlCommand(ScrapyCommand):
    """A command that works on stored crawls."""

    requires_project = True
    requires_crawler_process = False
    takes_arguments = False
    """Whether words that no option claims are allowed. They become `opts.arguments`."""

    def short_desc(self) -> str:
        return self.__doc__ or ""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--crawl", metavar="NAME", help="the crawl (default: the latest)")

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawlers.parsing.urls.resolve import strip_userinfo
        from crawlers.storage.repository import CrawlRepository

        assert self.settings is not None
        with report_errors(self):
            for word in args:
                if not self.takes_arguments or word.startswith("--"):
                    shown = strip_userinfo(word)
                    raise UsageError(f"Unexpected argument {shown!r}. --help lists the options.")
            opts.arguments = args
            with closing(CrawlRepository(self.settings)) as repository:
                self.run_command(repository, opts)

    @abstractmethod
    def run_command(self, repository: CrawlRepository, opts: argparse.Namespace) -> None: ...


class AnalysingCommand(StoredCrawlCommand):
    """A command that needs a crawl's analysis, and runs what is missing of it."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--config", metavar="FILE", help="a TOML file of arguments")
        parser.add_argument(
            "-a",
            dest="values",
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="an argument of the analysis, such as main_text=article",
        )

    def gather_values(self, opts: argparse.Namespace) -> dict[str, Any]:
        from crawlers.options import gather_arguments

        values = parse_pairs(opts.values)
        return gather_arguments(values | ({"config": opts.config} if opts.config else {}))
