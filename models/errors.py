"""The one error that users are meant to see."""


class UserError(Exception):
    """A mistake the user can mend. The message is one line: the cause, then the remedy."""
