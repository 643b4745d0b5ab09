"""Values in `meta` and `cb_kwargs` keep their types in the queue."""

from dataclasses import dataclass

import attrs
import pydantic
import pytest
import scrapy
from hypothesis import given
from hypothesis import strategies as st

from crawlers.auth.redaction import SecretRedactor
from crawlers.auth.secret_store import SecretStore, find_passwords
from crawlers.frontier.serialization import deserialize_request, serialize_request
from crawlers.frontier.value_codec import decode_value, encode_value
from crawlers.storage.jsontext import from_json, to_json

URL = "https://site.test/"


class FieldItem(scrapy.Item):
    value = scrapy.Field()


@dataclass(frozen=True, slots=True)
class DataItem:
    value: object


@attrs.define
class AttrsItem:
    value: object


class ModelItem(pydantic.BaseModel):
    value: object


@dataclass
class Account:
    api_key: str


KEYS = st.one_of(st.integers(), st.text(), st.binary(), st.dates(), st.just("crawlers.type"))
ITEM_CLASSES = st.sampled_from([FieldItem, DataItem, AttrsItem, ModelItem])
VALUES = st.recursive(
    KEYS
    | st.datetimes()
    | st.floats(allow_nan=False)
    | st.decimals(allow_nan=False)
    | st.sets(KEYS),
    lambda inner: st.one_of(
        st.lists(inner),
        st.tuples(inner, inner),
        st.dictionaries(KEYS, inner),
        st.builds(lambda cls, value: cls(value=value), ITEM_CLASSES, inner),
    ),
    max_leaves=6,
)


@given(VALUES)
def test_a_value_survives_a_round_trip(value):
    restored = decode_value(from_json(to_json(encode_value(value, "meta"))))
    assert (type(restored), restored) == (type(value), value)


def test_only_item_classes_are_instantiated():
    with pytest.raises(TypeError, match="Counter, which is not an item"):
        decode_value({"crawlers.type": "collections:Counter", "value": {}})


def test_a_secret_in_an_item_is_not_queued():
    spider, account = scrapy.Spider("test"), Account("k3J9x7Qm2LpZ8vB4")
    serialized = serialize_request(scrapy.Request(URL, cb_kwargs={"account": account}), spider)
    (store := SecretStore(SecretRedactor({}, lambda url: True))).extract_secrets(URL, serialized)
    assert account.api_key not in to_json(serialized)
    ((label, tag),) = serialized["secrets"].items()
    request = store.inject_secret(deserialize_request(URL, serialized, spider), label, tag)
    assert request.cb_kwargs == {"account": account}


@pytest.mark.parametrize(
    ("body", "is_login"),
    [
        ("ski_pass=day", False),
        ("ski_pass=x9$Kq2mZ7", True),
        ("user_pass=day", True),
        ("login=ann&shop_pass=day", True),
        ("pass=day", True),
    ],
)
def test_a_compound_pass_field_needs_evidence_of_a_login(body, is_login):
    assert bool(find_passwords(scrapy.Request(URL, method="POST", body=body))) == is_login
