"""How the reference says that it cannot give a number."""

GIVE_THE_MODEL = "Give the function that builds the model with --model FILE.py:FUNCTION."


class Unavailable(Exception):
    """A check cannot be made."""

    def __init__(self, reason: str, remedy: str | None = None) -> None:
        super().__init__(reason)
        self.remedy = remedy
        """A sentence on how to get it made, if there is a way."""
