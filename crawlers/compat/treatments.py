"""What the crawler does with a setting, meta key, signal, stat or exception of a library."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any


class TreatmentKind(Enum):
    UNCHANGED = auto()
    """The library's own code handles it."""
    IMPLEMENTED = auto()
    """A component of this project handles it as the library documents."""
    MAPPED = auto()
    """Its value is the default of a crawl argument."""
    REFUSED = auto()
    """It stops the run."""
    WARNED = auto()
    """It has no effect, and the results cannot differ."""


@dataclass(frozen=True)
class Treatment:
    kind: TreatmentKind
    detail: str = ""
    """The argument's name for MAPPED. For REFUSED and WARNED, sentences naming the replacement."""
    is_supported: Callable[[Any], bool] = lambda value: False
    """For REFUSED and WARNED: whether a value other than the default works as documented."""


UNCHANGED = Treatment(TreatmentKind.UNCHANGED)
IMPLEMENTED = Treatment(TreatmentKind.IMPLEMENTED)


def map_to_argument(name: str) -> Treatment:
    return Treatment(TreatmentKind.MAPPED, name)


def refuse_with(advice: str, unless: Callable[[Any], bool] = lambda value: False) -> Treatment:
    return Treatment(TreatmentKind.REFUSED, advice, unless)


def warn_with(advice: str, unless: Callable[[Any], bool] = lambda value: False) -> Treatment:
    return Treatment(TreatmentKind.WARNED, advice, unless)


def assign_treatment(treatment: Treatment, names: str) -> dict[str, Treatment]:
    """Return a table that gives `treatment` to each of the whitespace-separated `names`."""
    return dict.fromkeys(names.split(), treatment)


def get_import_path(component: Any) -> str:
    """A setting names a component by its import path or by its class."""
    if isinstance(component, type):
        return f"{component.__module__}.{component.__qualname__}"
    return str(component)


def match_import_paths(*paths: str) -> Callable[[Any], bool]:
    return lambda component: get_import_path(component) in paths
