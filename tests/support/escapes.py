"""The encodings in which sites echo a value."""

import html
import json
import re
from urllib.parse import quote, quote_plus


def encode_percent(text):
    return quote(text, safe="")


def encode_lowercase_percent(text):
    return re.sub("%..", lambda match: match[0].lower(), encode_percent(text))


def encode_json(text):
    return json.dumps(text)[1:-1]


def escape_punctuation(template):
    return lambda text: re.sub(r"[^A-Za-z0-9]", lambda match: template % ord(match[0]), text)


URL_ENCODERS = [
    encode_percent,
    encode_lowercase_percent,
    quote,
    quote_plus,
    lambda text: quote(encode_percent(text)),
]
TEXT_ENCODERS = [
    *URL_ENCODERS,
    str,
    html.escape,
    encode_json,
    escape_punctuation("&#%d;"),
    escape_punctuation("&#x%X;"),
    lambda text: html.escape(html.escape(text)),
    lambda text: encode_json(text).replace("/", r"\/").replace("&", r"\u0026"),
    lambda text: encode_json(encode_json(text)),
    lambda text: html.escape(encode_json(text)),
    lambda text: encode_json(html.escape(text)),
    lambda text: repr(text.encode())[2:-1],
]
