"""Builds the sentences of results and descriptions."""


def join_sentences(*parts: str | None) -> str:
    """Joins the parts that are not empty. The last gets no full stop, since it may be a hook's own words."""
    *leading, last = [part for part in parts if part]
    return " ".join([*map(as_sentence, leading), last])


def as_sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?")) else f"{text}."
