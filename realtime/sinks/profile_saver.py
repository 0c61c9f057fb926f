"""Saves the scanner's profile, once its screen has been seen."""

from pathlib import Path

from msgspec.structs import replace

from models.documents import read_document, write_json
from models.errors import UserError
from realtime.cart import Cart
from realtime.records import TrackedFrame
from realtime.scanner.profile import Profile


class ProfileSaver:
    def __init__(self, path: Path) -> None:
        """It may replace an earlier profile, but no other file."""
        self.saved, self._path = False, path.expanduser()
        if path.suffix.lower() != ".json":
            raise UserError("a profile is JSON; give --save-profile a name that ends in .json")
        if self._path.exists():
            read_document(self._path, Profile, "it is no profile, so choose another name for --save-profile")

    def save_at_first_scan(self, cart: Cart, tracked: TrackedFrame) -> None:
        if tracked.scan_area and not self.saved:
            profile = cart.screen.profile
            write_json(self._path, replace(profile, mode=cart.source.mode or profile.mode))
            self.saved = True
