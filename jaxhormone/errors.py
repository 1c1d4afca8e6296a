"""The one error that is the user's to mend."""


class InputError(ValueError):
    """A file or option cannot be understood. The message names the place and the remedy."""
