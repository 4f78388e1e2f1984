"""Lays out an object's members for a grammar, which must put a separator between those that are written."""

import msgspec

from seekgate_rewriters.constraints.schema import Property


class Member(msgspec.Struct, frozen=True):
    """A property, and the separators that are written only if it is."""

    property: Property
    before: str
    after: str


def separate(properties: list[Property], separator: str) -> list[Member] | None:
    """Separators face the first required property. None if there are several properties and none is required."""
    anchor = next((index for index, member in enumerate(properties) if member.is_required), None)
    if anchor is None and separator and len(properties) > 1:
        return None
    anchor = anchor or 0
    return [
        Member(member, separator if index > anchor else "", separator if index < anchor else "")
        for index, member in enumerate(properties)
    ]
