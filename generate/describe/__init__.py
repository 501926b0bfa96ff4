"""The table of describers. Importing it loads no model and no torch."""

from generate.describe import chat, function, osprey, server
from generate.describe.entry import Entry
from generate.models.sources import Source

# The first that recognises a model serves it.
DESCRIBERS: tuple[Entry, ...] = (function.ENTRY, server.ENTRY, osprey.ENTRY, chat.ENTRY)


def entry_for(source: Source) -> Entry:
    return next(entry for entry in DESCRIBERS if entry.detect(source))
