"""Escaping for Markdown."""

import re

# All punctuation but commas, marks inside a word and a full stop that ends a sentence.
_MARKUP = re.compile(r"[^\w ,.'/-]|(?<![^\W_])[-_]|[-_](?![^\W_])|(?<=www)\.", re.IGNORECASE)


def markdown(text: object) -> str:
    """Text that stays text: no markup, link, formula or table cell can form in it."""
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", " ".join(str(text).split()))
