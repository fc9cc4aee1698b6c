"""The form in which optcompat stores an optimizer's state, as far as optmigrate reads it too."""

VERSION = 1
CHECKPOINT_MARK = "optcompat_format_"
"""With the version after it, the name of an empty child of the optimizer in a checkpoint."""
SLOTS_NODE, SLOTS_OWNER = "optcompat_slots_", "optcompat_variable"
"""In a SavedModel, each child `<SLOTS_NODE><number>` holds the slots of its child `SLOTS_OWNER`."""
AVERAGE, ACCUMULATOR = "ema_average", "accumulated_gradient"
"""The slots that `use_ema` and `gradient_accumulation_steps` add."""


def why_unreadable(version: object) -> str | None:
    if str(version) == str(VERSION):
        return None
    return f"is in optcompat's format {version}, and this release reads format {VERSION}."
