"""How a running job tells its caller how far it is."""


class Progress:
    """Ignores what it is told. The command line passes a subclass that shows it."""

    def stage(self, title: str, total: float | None = None) -> None:
        """Begin a stage of `total` units of work."""

    def advance(self, units: float = 1, audio_seconds: float = 0) -> None:
        """Count finished work, and the audio that it covered."""

    def note(self, text: str) -> None:
        """Say something that should stay on the screen."""

    def warn(self, text: str) -> None:
        """Say that the result may not be what was meant."""
        self.note(f"warning: {text}")


SILENT = Progress()
