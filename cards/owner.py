"""What a dataset's owner says on its card. The run keeps it, so that every build has it."""

import re
from pathlib import Path

from builders.common.errors import Refusal
from builders.common.files import read_text
from builders.store.history import CardSetting, History
from builders.store.run import Run

MAX_NOTES_BYTES = 2**16
_FORMS = {
    "license": (r"[a-z0-9][a-z0-9.+-]{0,63}", "one of the Hub's identifiers, such as cc-by-4.0"),
    "code": (r"https://[\w.-]+(:\d+)?/[\w./~@+-]+", "an address such as https://github.com/OWNER/dtllm-vlt"),
    "contact": (r".{1,200}", "one line of up to 200 characters"),
}


def set_card(run: Run, notes: Path | None, **given: str | None) -> None:
    """None leaves a setting as it is, and an empty string clears it."""
    values = {name: value.strip() for name, value in given.items() if value is not None}
    if "license" in values:
        values["license"] = "-".join(values["license"].lower().split())
    for name, value in values.items():
        if value and not re.fullmatch(_FORMS[name][0], value):
            raise Refusal(f"--{name} {value!r} is not {_FORMS[name][1]}.")
    if notes:
        values["notes"] = "\n".join(read_text(notes, MAX_NOTES_BYTES).splitlines()).strip()
        if "\ufffd" in values["notes"]:
            raise Refusal(f"{notes} is not valid UTF-8. Save it as UTF-8.")
    if values:
        time = run.history().now()
        run.decide(History(card=[CardSetting(name=name, value=value, time=time) for name, value in values.items()]))
