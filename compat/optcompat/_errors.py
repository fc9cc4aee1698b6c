"""The exceptions that are optcompat's own. Misuse that OptimizerV2 refused keeps its old type."""


class StateMismatchError(ValueError):
    """Saved optimizer state does not belong to the optimizer that is loading it."""


class UnsupportedError(NotImplementedError):
    """Legacy code relies on something that Keras 3 cannot do."""


class MissingAttributeError(UnsupportedError, AttributeError):
    """An attribute that is gone, with the way out. `hasattr` still gives the true answer."""
