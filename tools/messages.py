"""Extracts the translatable messages from the source, and brings each catalog up to date with them.

    python -m tools.messages

It adds new messages with an empty translation, drops unused ones, and lists what is left to translate.
Entries are sorted and have no line numbers, so that changes to a catalog seldom conflict.
"""

import ast
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polib

from floorline_runtime.i18n import LOCALES, PHRASE_COMMENT, PLACEHOLDER

CHECKOUT = Path(__file__).parent.parent
DASHBOARD = CHECKOUT / "services/escalations-api/escalations_api/dashboard"


class Message(NamedTuple):
    text: str
    context: str = ""
    plural: str = ""
    is_phrase: bool = False


_STRING = r"""(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
_PAGE_CALL = re.compile(rf"(?<![\w.$])(t|tn|tc|tParts|_)\(\s*(?:({_STRING})(?:,\s*({_STRING}))?\s*[,)])?")
_PYTHON_CALL = re.compile(r"(?:phrase|gettext)\(")
_LITERALS_OF = {"phrase": 1, "plural_phrase": 2, "gettext": 1, "ngettext": 2}


def page_messages(file: Path) -> Iterator[Message]:
    source = file.read_text()
    for call in _PAGE_CALL.finditer(source):
        function, *literals = call.groups()
        first, second = (ast.literal_eval(each) if each else "" for each in literals)
        if not first or (function in ("tn", "tc") and not second):
            line = source.count("\n", 0, call.start()) + 1
            raise ValueError(f"{file}:{line}: give {function}() its message as one plain string")
        yield Message(second, context=first) if function == "tc" else Message(first, plural=second)


def python_messages(file: Path) -> Iterator[Message]:
    source = file.read_text()
    if not _PYTHON_CALL.search(source):
        return
    for node in ast.walk(ast.parse(source)):
        if not isinstance(node, ast.Call):
            continue
        function = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
        if count := _LITERALS_OF.get(function):
            texts = [str(each.value) for each in node.args[:count] if isinstance(each, ast.Constant)]
            if len(texts) < count:
                raise ValueError(f"{file}:{node.lineno}: give {function}() its message as a plain string")
            yield Message(texts[0], plural="".join(texts[1:]), is_phrase=function.endswith("phrase"))


def extract() -> list[Message]:
    pages = [*DASHBOARD.glob("static/**/*.js"), *DASHBOARD.glob("templates/*.html")]
    modules = [*CHECKOUT.glob("libs/**/*.py"), *CHECKOUT.glob("services/**/*.py")]
    found = {message for file in pages if file.name != "i18n.js" for message in page_messages(file)}
    found |= {message for file in modules for message in python_messages(file)}
    # Of one message's uses, the last in this order stands: the one that is a plural, or a phrase.
    return list({(each.text, each.context): each for each in sorted(found)}.values())


def updated(old: polib.POFile, messages: list[Message]) -> polib.POFile:
    new = polib.POFile(wrapwidth=0)
    new.header, new.metadata = old.header, old.metadata
    form_count = int(re.findall(r"nplurals=(\d+)", old.metadata["Plural-Forms"])[0])
    known = {(entry.msgid, entry.msgctxt or ""): entry for entry in old.translated_entries()}
    for text, context, plural, is_phrase in messages:
        before = known.get((text, context), polib.POEntry())
        entry = polib.POEntry(msgid=text, msgctxt=context or None, comment=PHRASE_COMMENT * is_phrase)
        if plural:
            entry.msgid_plural = plural
            entry.msgstr_plural = {form: before.msgstr_plural.get(form, "") for form in range(form_count)}
        else:
            entry.msgstr = before.msgstr
        new.append(entry)
    return new


def faults(file: polib.POFile) -> Iterator[str]:
    for entry in file:
        name = json.dumps(entry.msgid, ensure_ascii=False)
        wanted = set(PLACEHOLDER.findall(entry.msgid + entry.msgid_plural))
        optional = {"count"} if entry.msgid_plural else set()
        forms = list(entry.msgstr_plural.values()) or [entry.msgstr]
        if not all(forms):
            yield f"not translated: {name}"
        elif any(set(PLACEHOLDER.findall(form)) | optional != wanted | optional for form in forms):
            yield f"the translation has other placeholders: {name}"


def main() -> int:
    messages = extract()
    remaining = []
    for path in sorted(LOCALES.glob("*.po")):
        file = updated(polib.pofile(str(path)), messages)
        file.save(str(path))
        remaining += [f"{path.name}: {fault}" for fault in faults(file)]
    print("\n".join(remaining) or f"All {len(messages)} messages are translated.")
    return bool(remaining)


if __name__ == "__main__":
    sys.exit(main())
