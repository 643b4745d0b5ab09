"""Runs a spider under stock Scrapy or with the add-on, and collects what a user can observe."""

import json
import re
from dataclasses import dataclass

from tests.differential.site import METHOD_HEADER
from tests.support.project import ROOT

ENGINE_ADDONS = {"stock": (), "ours": ("crawlers.addon.Addon",)}
SCHEDULER_PACKAGES = {"stock": "scrapy", "ours": "crawlers"}
# Measurements of time, memory, bytes and the log, which are not properties of the spider.
VOLATILE_STATS = re.compile(r"_time$|_seconds\b|_per_minute$|bytes$|^(memusage|log_count)/")


@dataclass
class Observation:
    items: list
    requests: list
    errors: list
    events: list
    stats: dict
    files: dict


def sort_values(values):
    return sorted(values, key=lambda value: json.dumps(value, sort_keys=True))


def describe_request(request):
    headers = {name.lower(): ", ".join(request.headers.get_all(name)) for name in request.headers}
    line = f"{headers.pop(METHOD_HEADER)} {request.path}"
    return [line, request.body.decode("latin-1"), headers]


def observe_spider(spider, engine, site, project):
    """Run `spider.run_count` crawls in `project`. Items and stats are those of the last."""
    environment = {k: v for k, v in project.environment.items() if not k.lower().endswith("_proxy")}
    project.environment = environment | {
        "SCRAPY_SETTINGS_MODULE": "tests.differential.project_settings",
        "CRAWLERS_RETRY_DELAY": "0.001",
        "DIFFERENTIAL_MODULE": spider.__module__,
        "DIFFERENTIAL_ADDONS": " ".join(ENGINE_ADDONS[engine] + spider.addons),
        "DIFFERENTIAL_SITE": site.url,
        "DIFFERENTIAL_REFUSED": site.refused_url,
        "DIFFERENTIAL_SILENT": site.silent_url,
        **{name: value.format(site=site.url) for name, value in spider.environment.items()},
    }
    (project.directory / "tests").symlink_to(ROOT / "tests")
    project.expects_traceback = True
    site.log.clear()
    for _ in range(spider.run_count):
        output = project.run("crawl", spider.name, *spider.command_arguments)
        assert "Traceback" not in output or spider.logs_traceback, f"{engine}: {output}"
    run = json.loads((project.directory / "run.json").read_text())
    assert run["scheduler"].partition(".")[0] == SCHEDULER_PACKAGES[engine]
    order = list if spider.is_ordered else sort_values
    output_directory = project.directory / "output"
    return Observation(
        items=sort_values(project.read_json_lines("items.jsonl")),
        requests=order(map(describe_request, site.log)),
        errors=sort_values(run["errors"]),
        events=sort_values(run["events"]),
        stats={k: v for k, v in run["stats"].items() if not VOLATILE_STATS.search(k)},
        files={
            str(path.relative_to(output_directory)): path.read_bytes()
            for path in output_directory.rglob("*")
            if path.is_file()
        },
    )
