"""Sends a run's summary by email, as the MAIL_* settings specify."""

import os
import smtplib
import ssl
from collections.abc import Sequence
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from scrapy.settings import BaseSettings

from crawlers.errors import CrawlError

_TIMEOUT = 20


def send_mail(settings: BaseSettings, recipients: Sequence[str], subject: str, text: str) -> None:
    """Raises CrawlError if the server is unreachable or rejects the message."""

    def get_value(name: str) -> str:
        """An environment variable overrides the setting's default, but not a set value."""
        is_set = settings.getpriority(name)
        return str((None if is_set else os.environ.get(name)) or settings.get(name) or "")

    message, host, user = EmailMessage(), get_value("MAIL_HOST"), get_value("MAIL_USER")
    message["Subject"], message["Date"] = subject, formatdate(localtime=True)
    message["From"], message["To"] = get_value("MAIL_FROM"), ", ".join(recipients)
    message["Message-ID"] = make_msgid(domain=get_value("MAIL_FROM").rpartition("@")[2].rstrip(">"))
    message.set_content(text)
    is_ssl, is_tls = (get_value(name).lower() in ("1", "true") for name in ("MAIL_SSL", "MAIL_TLS"))
    try:
        port, context = int(get_value("MAIL_PORT")), ssl.create_default_context()
        with (
            smtplib.SMTP_SSL(host, port, timeout=_TIMEOUT, context=context)
            if is_ssl
            else smtplib.SMTP(host, port, timeout=_TIMEOUT)
        ) as server:
            # A password is sent without TLS only to this machine.
            if not is_ssl and (is_tls or (user and host not in ("localhost", "127.0.0.1", "::1"))):
                server.starttls(context=context)
            if user:
                server.login(user, get_value("MAIL_PASS"))
            server.send_message(message)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CrawlError(
            f"The summary could not be mailed through {host}: {cause}. "
            "Check MAIL_HOST, MAIL_PORT, MAIL_USER and MAIL_PASS."
        ) from None
