"""The types of the options that are tables in a config file."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from crawlers.options.values import NameList, PatternList, parse_json
from crawlers.parsing.selectors import to_xpath


def _validate_selector(selector: str | tuple[str]) -> str | tuple[str]:
    to_xpath(selector if isinstance(selector, str) else selector[0])
    return selector


def _validate_class_name(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("an item name must be a class name, of letters, digits and underscores")
    return name


CssOrXpath = Annotated[str, AfterValidator(_validate_selector)]
_SelectorMap = dict[str, Annotated[str | tuple[str], AfterValidator(_validate_selector)]]


class ItemTable(BaseModel):
    """An `[items.NAME]` table, which defines an item type by selectors.

    On pages that match `urls`, each match of `each` (or the whole page) yields one item with
    `fields`. The fields in `key` identify an item. A page that lacks one of `required` is counted.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    urls: PatternList = ()
    each: CssOrXpath | None = None
    key: NameList = ()
    required: NameList = ()
    fields: Annotated[_SelectorMap, Field(min_length=1)]

    @model_validator(mode="after")
    def _validate_field_names(self) -> Self:
        for role, names in (("key", self.key), ("required field", self.required)):
            if unknown_names := set(names) - {"url", *self.fields}:
                raise ValueError(
                    f"the {role} {min(unknown_names)!r} is not one of its fields; "
                    "add it to `fields`"
                )
        return self


ItemTables = Annotated[
    dict[Annotated[str, AfterValidator(_validate_class_name)], ItemTable],
    BeforeValidator(parse_json),
]
NamedSelectors = Annotated[_SelectorMap, BeforeValidator(parse_json)]
DesignPatterns = Annotated[dict[str, CssOrXpath], BeforeValidator(parse_json)]
NamedQueries = Annotated[dict[str, str], BeforeValidator(parse_json)]
JobTables = dict[Annotated[str, Field(pattern=r"^\w[\w.-]{0,49}$")], dict[str, Any]]
