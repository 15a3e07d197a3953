"""The errors that users meet."""


class InputError(ValueError):
    """The user's input is wrong. The message names the place, the cause and the fix."""


class FitError(InputError):
    """A subset has no fit under the chosen model, so no value can be given."""


class NeedsAllRows(InputError):
    """What is asked for can be done with all rows in memory, but not a partition at a time."""
