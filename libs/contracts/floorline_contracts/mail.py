"""Email addresses, and the request with which a service has hook-runner send an email."""

import re
from typing import Annotated

from pydantic import AfterValidator

from floorline_contracts.bus import Event

_ADDRESS = re.compile(r"[\w!#$%&'*+/=^`{|}~-]+(\.[\w!#$%&'*+/=^`{|}~-]+)*@[\w-]+(\.[\w-]+)*", re.ASCII)


def _check_address(text: str) -> str:
    if len(text) > 254 or not _ADDRESS.fullmatch(text):
        raise ValueError("must be an address alone, such as planning@example.com")
    return text


Address = Annotated[str, AfterValidator(_check_address)]


class SendEmail(Event):
    """Queues one plain-text email."""

    type = "email.send"
    subject = "mail"

    to: Address
    subject_line: str
    text: str
