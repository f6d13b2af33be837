"""The interface to values that persist between runs."""

from typing import Protocol


class PreferenceStore(Protocol):
    def get_text(self, name: str) -> str:
        """Return the stored value, or ""."""

    def set_value(self, name: str, value: object) -> None:
        """Store `value` as text. None and False are stored as ""."""
