"""Tell when a language model has fallen into a loop."""

REPEATS = 3
MIN_TOKENS = 32  # "very, very, very" and "1000000" are no loops


def is_looping(tokens: list[int]) -> bool:
    """Whether `tokens` ends with one phrase, three times or more in a row, that fills at least 32 tokens."""
    if len(tokens) < MIN_TOKENS:
        return False
    for period in range(1, len(tokens) // REPEATS + 1):
        if tokens[-1] == tokens[-1 - period]:
            tail = tokens[-max(MIN_TOKENS, REPEATS * period) :]
            if tail[period:] == tail[:-period]:
                return True
    return False
