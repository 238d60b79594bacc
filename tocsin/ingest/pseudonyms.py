"""Keyed pseudonyms for authors: an account always gets the same one; no key, no way back."""

import hashlib
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from tocsin.errors import StoreError

KEY_FILE = "pseudonym.key"
SHORTEST_KEY = 16


class Pseudonyms:
    """Makes pseudonyms under one key."""

    def __init__(self, key: str) -> None:
        self._key = hashlib.blake2b(key.encode()).digest()

    def __call__(self, platform: str, author: str) -> str:
        """Return an account's pseudonym. Case and a leading @ make no difference."""
        name = f"{platform}\0{author.strip().removeprefix('@').casefold()}"
        return hashlib.blake2b(
            name.encode(errors="replace"), key=self._key, digest_size=10
        ).hexdigest()

    @property
    def fingerprint(self) -> str:
        """What a store keeps, to tell this key from another without holding it."""
        return self("", "")


def folder_key(folder: Path) -> str:
    """Return the key kept in a folder, making it, readable by its owner alone, the first time."""
    path = folder / KEY_FILE
    try:
        if not path.exists():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=folder) as draft, suppress(FileExistsError):
                print(secrets.token_hex(32), file=draft, flush=True)
                os.fsync(draft.fileno())
                path.hardlink_to(draft.name)  # Whole or not at all, and the first to get here wins.
        key = path.read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise StoreError(f"The pseudonym key {path} cannot be kept: {error.strerror}.") from error
    if len(key) < SHORTEST_KEY:
        raise StoreError(
            f"The pseudonym key {path} is under {SHORTEST_KEY} characters, so it would hide "
            "nobody: restore it from a backup, or remove it if the store is new."
        )
    return key
