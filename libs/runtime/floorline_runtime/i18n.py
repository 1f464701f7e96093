"""The gettext message catalogs in locales/, which serve the services and the dashboard's pages alike."""

import gettext
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import polib

from floorline_contracts.code_names import CODE_NAMES

LOCALES = Path(__file__).with_name("locales")
ENGLISH = "en"
LANGUAGES = (ENGLISH, *sorted(file.stem for file in LOCALES.glob("*.po")))

#: The extractor's comment on a message that comes from `floorline_contracts.phrases`.
PHRASE_COMMENT = "phrase"
PLACEHOLDER = re.compile(r"\{(\w+)\}")
_SHORT_ENDING = 20
_LIST_MSGID = "{names} and {count} more"


class PhrasePattern(NamedTuple):
    regex: str  # valid in Python and in JavaScript, with a group for each of `names`
    names: list[str]
    msgid: str
    english: str


@dataclass(frozen=True)
class Catalog:
    """A message that is not in it stays English."""

    language: str
    locale: str  # a BCP 47 tag, for dates and numbers
    messages: dict[str, list[str]]  # the plural forms, by msgid or by gettext's "CONTEXT\x04msgid"
    plural_forms: list[int]  # the form for each count below 200; the last hundred repeat
    phrases: list[PhrasePattern]  # the most specific first
    codes: dict[str, str]  # `CODE_NAMES`, in this language

    def gettext(self, message: str, /, **values: object) -> str:
        return self.messages.get(message, [message])[0].format_map(values)

    def ngettext(self, singular: str, plural: str, count: int, /, **values: object) -> str:
        template = self._form(singular, count) or (singular if count == 1 else plural)
        return template.format(count=count, **values)

    def translated(self, english: str) -> str:
        """Text that a service made of phrases, in this language. The pages' twin is in lib/i18n.js."""
        return self._translated(english, self.phrases)

    def _translated(self, english: str, patterns: list[PhrasePattern]) -> str:
        for regex, names, msgid, template in patterns if english else ():
            if found := re.match(regex, english, re.DOTALL):
                values = {
                    name: self._shown(name, value) for name, value in zip(names, found.groups(), strict=True)
                }
                count = int(
                    re.sub(r"[^0-9]", "", values.get("count", ""))[-9:] or (1 if template == msgid else 2)
                )
                text = (self._form(msgid, count) or template).format_map({"count": count} | values)
                rest = english[found.end() :]
                return text + rest[:1] + self._translated(rest[1:], patterns)
        return english

    def _shown(self, placeholder: str, value: str) -> str:
        if placeholder.endswith("_phrase"):
            return self.translated(value)
        if placeholder.endswith("_list"):
            return self._translated(value, [each for each in self.phrases if each.msgid == _LIST_MSGID])
        if placeholder.endswith("_code"):
            return ", ".join(self.codes.get(code, code) for code in value.split(", "))
        return value

    def _form(self, msgid: str, count: int) -> str | None:
        forms = self.messages.get(msgid, [None])
        return forms[self.plural_forms[count if count < 100 else 100 + count % 100] if forms[1:] else 0]


def _pattern_of(template: str, msgid: str) -> PhrasePattern:
    """A name ends at the text that follows it and never spans sentences, so it does not backtrack."""
    parts = PLACEHOLDER.split(template)
    literals, names = [re.escape(each) for each in parts[::2]], parts[1::2]
    regex = f"^{literals[0]}"
    for name, following in zip(names, literals[1:], strict=True):
        if name.endswith(("_text", "_phrase")):
            # Free text may hold a short ending itself, so it goes on to the last one.
            regex += f"(.*?){following}" if len(following) > _SHORT_ENDING else f"(.*){following}"
        else:
            end = r"\.$" if following in ("", r"\.") else following
            regex += rf"((?:(?!\. |{end}).)+){following}"
    # Only a whole sentence, or one that ends in a mark, can be followed by another.
    return PhrasePattern(regex + ("(?= |$)" if template[-1] in ".?!)" else "$"), names, msgid, template)


@cache
def catalog(language: str) -> Catalog:
    """English, for a language that has no file."""
    if language == ENGLISH or language not in LANGUAGES:
        # English needs the phrases too, to put their codes in words. Every catalog lists the same ones.
        return Catalog(ENGLISH, ENGLISH, {}, [], catalog(LANGUAGES[1]).phrases, CODE_NAMES)
    return read_catalog(language, polib.pofile(str(LOCALES / f"{language}.po")))


def read_catalog(language: str, file: polib.POFile) -> Catalog:
    messages, phrases = {}, []
    for entry in file.translated_entries():
        key = f"{entry.msgctxt}\x04{entry.msgid}" if entry.msgctxt else entry.msgid
        messages[key] = [form for _, form in sorted(entry.msgstr_plural.items())] or [entry.msgstr]
        if entry.comment == PHRASE_COMMENT:
            phrases += [
                _pattern_of(template, key) for template in (entry.msgid, entry.msgid_plural) if template
            ]
    phrases.sort(key=lambda each: -len(PLACEHOLDER.sub("", each.english)))
    codes = {code: messages.get(name, [name])[0] for code, name in CODE_NAMES.items()}
    form_of = gettext.c2py(file.metadata["Plural-Forms"].partition("plural=")[2].rstrip("; "))
    locale = file.metadata["Language"].replace("_", "-")
    return Catalog(language, locale, messages, [form_of(count) for count in range(200)], phrases, codes)


def negotiate_language(accept_language: str) -> str:
    """The first language of an Accept-Language header that has a catalog. Browsers list the best first."""
    tags = (each.partition(";")[0].strip().lower() for each in accept_language.split(","))
    wanted = (each for tag in tags for each in (tag, tag.partition("-")[0]))
    return next((each for each in wanted if each in LANGUAGES), ENGLISH)
