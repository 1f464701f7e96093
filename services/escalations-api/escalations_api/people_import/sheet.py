"""The columns of a sheet of people, and a person as such a sheet gives them."""

import re

from escalations_api.accounts.models import NewUser, User
from floorline_contracts.base import JsonObject
from floorline_runtime.i18n import LANGUAGES
from floorline_runtime.identity.caller import Grant
from floorline_runtime.imports import cells
from floorline_runtime.imports.sheet import Column

_LANGUAGE_NAMES = {"english": "en", "ingles": "en", "spanish": "es", "espanol": "es"}
_PARKS = "parks on "
_EXACT_DIGITS = 15  # a spreadsheet's numbers are doubles, and it shows zeros for any further digits


def _read_name(cell: str) -> str:
    name = cells.text(cell)
    if "?" in name:
        raise ValueError(f'"{name:.60}" has lost a letter to a question mark. Save the file as CSV UTF-8')
    return name


def _read_badge(cell: str) -> str:
    """No message quotes a whole badge, which is a credential."""
    badge = cells.text(cell)
    if cells.is_marked_as_text(cell):
        return badge
    digits = re.sub("[ ,.]", "", badge).lstrip("0")
    if re.fullmatch(r"[\d ,.]+[.,]00?", badge):
        raise ValueError("The spreadsheet has given this badge decimals. Format the column as Text")
    if digits.isdigit() and set(digits[_EXACT_DIGITS:]) == {"0"}:
        raise ValueError(
            f"The spreadsheet may have turned the digits after the {_EXACT_DIGITS}th into zeros. Format the"
            " column as Text, and type it again with ' before it"
        )
    return badge


def _read_language(cell: str) -> str:
    """A code, a tag such as `es-MX`, or a name."""
    word = cells.folded(re.split(r"[-_(]", cells.text(cell))[0])
    language = _LANGUAGE_NAMES.get(word, word)
    if language not in LANGUAGES:
        raise ValueError(f'"{cell:.60}" is not one of {", ".join(LANGUAGES)}')
    return language


def _read_grant(item: str) -> JsonObject:
    """`ROLE`, `ROLE at SITE` or `ROLE at SITE/LINE`, perhaps after `parks on`, as the People tab shows it."""
    grant = {"role": item.removeprefix(_PARKS), "access": "park" if item.startswith(_PARKS) else "work"}
    if found := re.fullmatch(r"(.+?)(?: at | ?@ ?)([^ /]+)(?: ?/ ?([^ /]+))?", grant["role"][:400]):
        grant |= {"role": found[1], "siteId": found[2], "lineId": found[3]}
    return grant


def _read_grants(cell: str) -> list[JsonObject]:
    return [_read_grant(item) for item in cells.items(re.sub("[,|]", ";", cell))]


COLUMNS = (
    Column("name", "User name", ("User", "Login", "Usuario"), _read_name),
    Column("fullName", "Full name", ("Name", "Nombre", "Nombre completo"), _read_name, clearable=True),
    Column("email", "Email", ("Email address", "Correo"), clearable=True),
    Column("language", "Language", ("Idioma",), _read_language),
    Column("badge", "Badge", ("Badge number", "Badge no", "Badge id", "Gafete"), _read_badge, clearable=True),
    Column("roles", "Roles", ("Role", "Rol"), _read_grants, is_list=True),
    Column("siteId", "Site"),
    Column("lineId", "Line"),
    Column("disabled", "Disabled", (), cells.flag),
)


def _grant_text(role: str | Grant) -> str:
    grant = Grant.model_validate(role)
    place = "/".join(filter(None, (grant.site_id, grant.line_id)))
    return f"{_PARKS if grant.access == 'park' else ''}{grant.role}{f' at {place}' if place else ''}"


def as_cells(person: User | NewUser) -> dict[str, str | None]:
    return {
        "fullName": person.full_name,
        "email": person.email,
        "language": person.language,
        "roles": "; ".join(sorted(set(map(_grant_text, person.roles)))) or None,
    }
