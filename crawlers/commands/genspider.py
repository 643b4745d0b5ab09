import argparse
import keyword
import re
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from string import Template

from scrapy.commands import genspider
from scrapy.utils.conf import closest_scrapy_cfg

from crawlers.cli import print_lines, report_errors
from crawlers.errors import UsageError, translate_os_errors
from crawlers.parsing.urls.resolve import parse_user_url, strip_userinfo
from crawlers.terminal import get_command_name


class Command(genspider.Command):
    """Generate a SiteSpider. With `-t`, run Scrapy's own command."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.set_defaults(template=None)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if opts.template or opts.list or opts.dump:
            super().run(args, opts)
        else:
            with report_errors(self):
                self._write_spider(args, opts.force)

    def _write_spider(self, args: list[str], force: bool) -> None:
        if len(args) != 2 or not re.fullmatch(r"[A-Za-z][\w.-]*", args[0], re.ASCII):
            raise UsageError("Give a name and a URL: genspider shop https://example.com")
        name, module = args[0], re.sub(r"\W", "_", args[0]).lower()
        try:
            url = strip_userinfo(parse_user_url(args[1]))
        except ValueError as error:
            raise UsageError(f"{error}.") from None
        directory = self._find_spider_directory()
        path = (directory or Path()) / f"{module}{'_' * keyword.iskeyword(module)}.py"
        if module == "site" or (path.exists() and not force):
            raise UsageError(f"There is a spider {name!r} already. Choose another name.")
        template = Template(files("crawlers").joinpath("spider.tmpl").read_text("utf-8"))
        class_prefix = "".join(map(str.capitalize, module.split("_")))
        with translate_os_errors(f"write {path}"):
            path.write_text(
                template.substitute(name=name, title=class_prefix, url=url.replace("\\", "%5C"))
            )
        command = f"crawl {name}" if directory else f"runspider {path}"
        print_lines(f"Wrote {path}", f"Run it with: {get_command_name()} {command} -O items.jsonl")

    def _find_spider_directory(self) -> Path | None:
        """Return the directory of NEWSPIDER_MODULE, or None if it is not in the user's project."""
        assert self.settings is not None
        if not closest_scrapy_cfg() or not (module := self.settings["NEWSPIDER_MODULE"]):
            return None
        directory = Path(import_module(module).__file__ or "").parent
        return directory if directory.is_relative_to(Path(closest_scrapy_cfg()).parent) else None
