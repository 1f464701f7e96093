"""The gettext message catalogs in locales/, which serve the services and the dashboard's pages alike."""

import gettext
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import polib

LOCALES = Path(__file__).with_name("locales")
ENGLISH = "en"
LANGUAGES = (ENGLISH, *sorted(file.stem for file in LOCALES.glob("*.po")))

#: The extractor's comment on a message that comes from `floorline_contracts.phrases`.
PHRASE_COMMENT = "phrase"
PLACEHOLDER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Catalog:
    """A message that is not in it stays English."""

    language: str
    locale: str  # a BCP 47 tag, for dates and numbers
    messages: dict[str, list[str]]  # the plural forms, by msgid or by gettext's "CONTEXT\x04msgid"
    plural_forms: list[int]  # the form for each count below 200; the last hundred repeat
    phrases: list[tuple[str, str]]  # each English template of a phrase, and its msgid

    def gettext(self, message: str, /, **values: object) -> str:
        return self.messages.get(message, [message])[0].format_map(values)

    def ngettext(self, singular: str, plural: str, count: int, /, **values: object) -> str:
        if forms := self.messages.get(singular):
            template = forms[self.plural_forms[count if count < 100 else 100 + count % 100]]
        else:
            template = singular if count == 1 else plural
        return template.format(count=count, **values)

    def translated(self, english: str) -> str:
        """Text that a service made of phrases, in this language."""
        return english


@cache
def catalog(language: str) -> Catalog:
    """English, for a language that has no file."""
    if language == ENGLISH or language not in LANGUAGES:
        return Catalog(ENGLISH, ENGLISH, {}, [], [])
    return read_catalog(language, polib.pofile(str(LOCALES / f"{language}.po")))


def read_catalog(language: str, file: polib.POFile) -> Catalog:
    messages, phrases = {}, []
    for entry in file.translated_entries():
        key = f"{entry.msgctxt}\x04{entry.msgid}" if entry.msgctxt else entry.msgid
        messages[key] = [form for _, form in sorted(entry.msgstr_plural.items())] or [entry.msgstr]
        if entry.comment == PHRASE_COMMENT:
            phrases += [(template, key) for template in (entry.msgid, entry.msgid_plural) if template]
    form_of = gettext.c2py(file.metadata["Plural-Forms"].partition("plural=")[2].rstrip("; "))
    locale = file.metadata["Language"].replace("_", "-")
    return Catalog(language, locale, messages, [form_of(count) for count in range(200)], phrases)


def negotiate_language(accept_language: str) -> str:
    """The first language of an Accept-Language header that has a catalog. Browsers list the best first."""
    tags = (each.partition(";")[0].strip().lower() for each in accept_language.split(","))
    wanted = (each for tag in tags for each in (tag, tag.partition("-")[0]))
    return next((each for each in wanted if each in LANGUAGES), ENGLISH)
