from spidermon import MonitorSuite
from spidermon.contrib.scrapy import monitors
from spidermon.core.actions import Action

from tests.differential.spiders.base import Case

SCHEMA = {"type": "object", "properties": {"url": {"type": "string", "pattern": "product"}}}


class RecordResults(Action):
    def run_action(self):
        for result in self.result.monitor_results:
            self.data.spider.events.append([result.monitor.name, result.status])


class CloseSuite(MonitorSuite):
    monitors = [
        monitors.ItemCountMonitor,
        monitors.ItemValidationMonitor,
        monitors.FinishReasonMonitor,
        monitors.UnwantedHTTPCodesMonitor,
        monitors.RetryCountMonitor,
        monitors.SuccessfulRequestsMonitor,
        monitors.TotalRequestsMonitor,
    ]
    monitors_finished_actions = [RecordResults]


class Spidermon(Case):
    custom_settings = {
        "EXTENSIONS": {
            "spidermon.contrib.scrapy.extensions.Spidermon": 500,
            "tests.differential.recorder.RunRecorder": 0,
        },
        "ITEM_PIPELINES": {"spidermon.contrib.scrapy.pipelines.ItemValidationPipeline": 800},
        "SPIDERMON_ENABLED": True,
        "SPIDERMON_SPIDER_CLOSE_MONITORS": [f"{__name__}.CloseSuite"],
        "SPIDERMON_VALIDATION_SCHEMAS": [SCHEMA],
        "SPIDERMON_VALIDATION_ADD_ERRORS_TO_ITEMS": True,
        "SPIDERMON_ADD_FIELD_COVERAGE": True,
        "SPIDERMON_MIN_ITEMS": 2,
        "SPIDERMON_MAX_ITEM_VALIDATION_ERRORS": 0,
        "SPIDERMON_UNWANTED_HTTP_CODES": {500: 1, 404: 0},
        "SPIDERMON_MAX_RETRIES": 0,
        "SPIDERMON_MIN_SUCCESSFUL_REQUESTS": 2,
        "SPIDERMON_MAX_REQUESTS_ALLOWED": 4,
    }
    paths = ("/product/1", "/about", "/flaky/500", "/status/404")
    logs_traceback = True
