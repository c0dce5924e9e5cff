"""The HTML pages of an archive and of a campaign."""
