"""What foretaste raises and warns with."""


class ForetasteError(ValueError):
    """Bad input. The message says what is wrong, where, and what to do."""


class ForetasteWarning(UserWarning):
    """The call was answered, but not wholly by the model, as for an unknown id."""
