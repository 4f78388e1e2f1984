"""The names in one section of the settings, be it in the file or in a variable."""

from seekgate.settings.keys import LOCKS


class SectionNames:
    """Takes a section's names one by one. A name may be in any case."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def take(self, spelled: str, is_empty: bool) -> str:
        """The name in lower case. Raises `ValueError` if it is repeated, or if its empty value could open the proxy."""
        name = spelled.lower()
        if name in self._seen:
            raise ValueError(f"{name} is set twice")
        # A client with no list of models may use them all.
        if is_empty and (name in LOCKS or name == "models"):
            raise ValueError(f"{name} is empty; fill it or remove it")
        self._seen.add(name)
        return name
