import polib
import pytest

from floorline_runtime.i18n import LOCALES, negotiate_language
from tools import messages


@pytest.mark.parametrize("path", sorted(LOCALES.glob("*.po")), ids=lambda path: path.name)
def test_a_catalog_translates_every_message_and_no_other(path):
    stored = polib.pofile(str(path), wrapwidth=0)
    current = messages.updated(stored, messages.extract())
    assert list(messages.faults(current)) == []
    assert set(map(str, stored)) == set(map(str, current)), "Run python -m tools.messages"


@pytest.mark.parametrize(
    ("header", "language"),
    [
        ("es-MX,es;q=0.9,en;q=0.8", "es"),
        ("en-US,es;q=0.5", "en"),
        ("fr, ES;q=0.7", "es"),
        ("../es", "en"),
        ("", "en"),
    ],
)
def test_a_browser_gets_its_first_language_that_has_a_catalog(header, language):
    assert negotiate_language(header) == language
