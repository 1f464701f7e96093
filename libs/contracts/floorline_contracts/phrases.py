"""Marks the services' English text for the message catalogs, as gettext's `N_` does.

A service stores and sends plain English. It is translated only when shown, by matching it against these
templates, so that translation costs the services nothing. The end of a placeholder's name says what it holds:

- `_text`: somebody's own words, which are shown as they are
- `_phrase`: more phrases
- `_code`: codes of `code_names`, with commas between them
- `_list`: the result of `name_list`
- anything else: a name or a number, which is shown as it is
"""

from collections.abc import Collection
from itertools import islice


def phrase(template: str, /, **values: object) -> str:
    """`template` must be a literal, for the extractor to find."""
    return template.format_map(values)


def plural_phrase(singular: str, plural: str, count: int, /, **values: object) -> str:
    """Both templates may use `{count}`."""
    return (singular if count == 1 else plural).format(count=count, **values)


def name_list(names: Collection[str], most: int) -> str:
    named = ", ".join(islice(names, most))
    if len(names) <= most:
        return named
    return phrase("{names} and {count} more", names=named, count=f"{len(names) - most:,}")
