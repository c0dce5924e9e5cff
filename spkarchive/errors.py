"""The errors that users see."""


class UserError(Exception):
    """Something the user can put right. The message names the file, the cause and what to do."""


class PassingError(UserError):
    """A failure of the machine or the network, which says nothing about the file's content."""
