import argparse
import importlib
import os
import platform

SUITES = (
    "plain",
    "workers",
    "servers",
    "polite",
    "render",
    "sites",
    "spiders",
    "recrawl",
    "replay",
    "dashboard",
    "commands",
    "capacity",
    "million",
)
MODULE_NAMES = {"sites": "real_sites"}

parser = argparse.ArgumentParser(prog="make bench ARGS=")
parser.add_argument("suites", nargs="*", help=f"any of: {', '.join(SUITES)} (default: all)")
parser.add_argument("--repeat", type=int, default=3, help="runs of each; the median is shown")
parser.add_argument("--no-peers", action="store_true", help="time this crawler alone")
parser.add_argument("--cases", nargs="+", metavar="STORE:PAGES", help="for `commands`")
arguments = parser.parse_args()
if unknown_suites := set(arguments.suites) - set(SUITES):
    parser.error(f"there is no suite {min(unknown_suites)!r}; --help lists the suites")

print(f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}")
for name in arguments.suites or SUITES:
    suite = importlib.import_module(f"benchmarks.{MODULE_NAMES.get(name, name)}")
    print(f"\n## {name}: {suite.__doc__}\n", flush=True)
    suite.run_suite(arguments)
