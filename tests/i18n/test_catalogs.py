from typing import get_args

import polib
import pytest

from escalations_api.domain.escalation import HistoryAction
from floorline_contracts.code_names import CODE_NAMES
from floorline_contracts.mqtt import AlarmLevel, Decision, ErrorCode
from floorline_runtime.i18n import LANGUAGES, LOCALES, catalog, negotiate_language, read_catalog
from tests.i18n.samples import SAMPLES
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


@pytest.mark.parametrize(("english", "plain", "spanish"), SAMPLES)
def test_a_services_text_is_translated_but_not_the_words_that_it_quotes(english, plain, spanish):
    assert catalog("en").translated(english) == (plain or english)
    assert catalog("es").translated(english) == spanish


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_no_phrase_is_taken_for_another(language):
    translations = catalog(language)
    for _, names, msgid, template in translations.phrases:
        count = 1 if template == msgid else 2
        values = {name: f"v{index}" for index, name in enumerate(names)} | {"count": count}
        wanted = translations.messages[msgid][count - 1].format_map(values)
        assert translations.translated(template.format_map(values)) == wanted


def test_a_third_language_is_one_file_with_its_own_plural_rule():
    file = polib.pofile(
        'msgid ""\nmsgstr "Language: pl\\nPlural-Forms: nplurals=3;'
        ' plural=(n==1 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2);\\n"\n'
    )
    file = messages.updated(file, [messages.Message("{count} piece", plural="{count} pieces")])
    assert list(messages.faults(file)) == ['not translated: "{count} piece"']
    file[0].msgstr_plural = {0: "sztuka", 1: "{count} sztuki", 2: "{cuont} sztuk"}
    assert list(messages.faults(file)) == ['the translation has other placeholders: "{count} piece"']
    file[0].msgstr_plural[2] = "{count} sztuk"
    polish = read_catalog("pl", file)
    said = [polish.ngettext("{count} piece", "{count} pieces", count) for count in (1, 3, 12, 1001, 1022)]
    assert said == ["sztuka", "3 sztuki", "12 sztuk", "1001 sztuk", "1022 sztuki"]


def test_a_message_that_is_not_a_plain_string_is_refused(tmp_path):
    (tmp_path / "page.js").write_text("t(`Left ${station}`)")
    with pytest.raises(ValueError, match="one plain string"):
        list(messages.page_messages(tmp_path / "page.js"))


def test_every_code_that_people_meet_has_a_name():
    assert {
        *get_args(ErrorCode),
        *get_args(Decision),
        *get_args(AlarmLevel),
        *get_args(HistoryAction),
    } <= set(CODE_NAMES)
