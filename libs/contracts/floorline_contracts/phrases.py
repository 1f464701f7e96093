"""Marks the services' English text for the message catalogs, as gettext's `N_` does.

A service stores and sends plain English. It is translated only when shown, by matching it against these
templates, so that translation costs the services nothing. A value is shown as it is, unless the name of its
placeholder ends in `_phrase`: such a value is itself made of phrases.
"""


def phrase(template: str, /, **values: object) -> str:
    """`template` must be a literal, for the extractor to find."""
    return template.format_map(values)


def plural_phrase(singular: str, plural: str, count: int, /, **values: object) -> str:
    """Both templates may use `{count}`."""
    return (singular if count == 1 else plural).format(count=count, **values)
