"""Keyed pseudonyms for authors: an account always gets the same one; no key, no way back."""

import hashlib
import os
import secrets
from functools import partial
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
            _make_key(path)
        key = path.read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise StoreError(f"The pseudonym key {path} cannot be kept: {error.strerror}.") from error
    if len(key) < SHORTEST_KEY:
        raise StoreError(
            f"The pseudonym key {path} is under {SHORTEST_KEY} characters, so it would hide "
            "nobody: restore it from a backup, or remove it if the store is new."
        )
    return key


def _make_key(path: Path) -> None:
    """Write a key whole or not at all. Of two processes, the first to get here wins."""
    draft = path.with_suffix(f".{secrets.token_hex(4)}")
    try:
        with open(draft, "x", encoding="ascii", opener=partial(os.open, mode=0o600)) as file:
            print(secrets.token_hex(32), file=file, flush=True)
            os.fsync(file.fileno())
        try:
            path.hardlink_to(draft)
        except OSError:
            if not path.exists():  # FAT drives and many network shares have no links.
                draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)
