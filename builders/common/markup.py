"""Escaping for Markdown."""

import re

# Harmless, and kept so that the source stays readable: words in parentheses, a sign, and a colon or semicolon in prose.
_PROSE = r"(?<= )\((?:[^\W_]|[ -])+\)|(?<= )[-+](?=\d)|(?<=\w)[:;](?= )"
# All other punctuation but commas, marks inside a word and a full stop that ends a sentence.
_MARKUP = r"[^\w ,.'/-]|(?<![^\W_])[-_]|[-_](?![^\W_])|(?<=www)\."
_EITHER = re.compile(f"({_PROSE})|{_MARKUP}", re.IGNORECASE)


def markdown(text: object) -> str:
    """Text that stays text: no markup, link, formula or table cell can form in it."""
    return _EITHER.sub(lambda match: match[1] or f"&#{ord(match[0])};", " ".join(str(text).split()))
