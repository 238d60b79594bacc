"""Which column holds what: one table of names, for every vendor's export."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tocsin.errors import InputError
from tocsin.words import fold

# Best first. `a+b` joins two columns and `a|b` takes the first that is filled; either applies only
# to a file that has them all. Case, spaces and punctuation make no difference.
NAMES = {
    "text": """
        note_tweet.text|text extended_tweet.full_text|text full_text|snippet full_text|text
        full_text message|image_text|link_text|description message|description|link_text
        text tweet_text post_text raw_content title+selftext|body title+selftext content|title
        content message post_message body|title body tweet post comment comment_text text_original
        text_display caption status_text hit_sentence|opening_text|headline hit_sentence
        opening_text snippet texte texto النص نص التغريدة نص_التغريدة
        description|image_text description headline title
    """,
    "time": """
        created_at created_utc post_created creation_time created_time create_time date+time
        tweet_created_at tweet_time tweet_date post_date post_time posted_at published_at published
        publish_date publication_date date_time datetime_utc date_utc timestamp_utc created
        timestamp timestamp_ms date date_posted date_created created_date posted time
        fecha datum التاريخ تاريخ
    """,
    "id": "id_str comment_id tweet_id status_id message_id id post_id",
    "author": """
        author.username author.screen_name user.screen_name user.username screen_name author_handle
        twitter_screen_name user_name|page_name user_name|group_name user_name|account username
        handle author influencer extra_author_attributes.name post_owner.username post_owner.name
        page_name group_name account user author_name user.name from author_id user_id
    """,
    "url": "permalink post_url tweet_url status_url mcl_url url link",
    "lang": "lang language language_code tweet_language",
    "platform": "platform",
    "original": """
        referenced_tweets.retweeted.id retweeted_status.id_str retweeted_status.id retweet_status_id
        retweet_tweet_id repost_of
    """,
    "repost": "is_retweet is_repost engagement_type",
    "edits": "edit_history_tweet_ids",
}

# A column that only one platform's or tool's exports have.
SIGNS = {
    "x": "tweet_id id_str referenced_tweets.retweeted.id public_metrics.retweet_count",
    "reddit": "subreddit selftext comms_num",
    "twarc": "referenced_tweets.retweeted.id __twarc.version",
    "talkwalker": "extra_author_attributes.name",
}

_NOT_A_NAME = re.compile(r"[\W_]+")

_Choice = list[list[str]]
"""Groups of columns to join, of which the first that holds anything is taken."""


def _plain(name: str) -> str:
    return _NOT_A_NAME.sub("", fold(name[:200]))


def _choice(spelling: str) -> _Choice:
    return [[_plain(name) for name in group.split("+")] for group in spelling.split("|")]


_CHOICES = {role: list(map(_choice, names.split())) for role, names in NAMES.items()}
_KNOWN = {_plain(name) for name in re.split(r"[\s+|]+", " ".join(NAMES.values())) if name}
_SIGNS = {sign: set(map(_plain, names.split())) for sign, names in SIGNS.items()}


class Columns:
    """The roles that a header's columns fill. `given` holds the user's own choices."""

    def __init__(self, header: Sequence[str], given: Mapping[str, Sequence[str]]) -> None:
        self.header = header
        self._given = given
        self._names = {_plain(name): name for name in reversed(header)}
        self.signs = {sign for sign, names in _SIGNS.items() if not names.isdisjoint(self._names)}
        # Most candidates for a header are posts, with no known name among their cells.
        roles = given if _KNOWN.isdisjoint(self._names) else NAMES
        self.roles = {role: choice for role in roles if (choice := self._choose(role))}

    @property
    def problem(self) -> str | None:
        """Why these columns cannot give posts, if they cannot."""
        for role in ("text", *self._given):
            if role not in self.roles and (role == "text" or any(self._given[role])):
                wanted = " or ".join(map(repr, self._given.get(role, ()))) or f"for the {role}"
                return f"there is no column {wanted} among {self.listed}: {flag_for(role)}"
        return None

    @property
    def listed(self) -> str:
        """The header, for a message."""
        names = ", ".join(repr(name[:30]) for name in self.header[:12])
        return names + (" and more" if len(self.header) > 12 else "")

    def text(self, role: str, fields: Mapping[str, Any]) -> str:
        """Return what a record holds for a role, as text; empty if nothing."""
        for group in self.roles.get(role, ()):
            if len(group) == 1:
                text = _as_text(fields[group[0]])
            else:
                parts = (_as_text(fields[name]) for name in group)
                text = ("\n\n" if role == "text" else " ").join(filter(None, parts))
            if text and not text.isspace():
                return text
        return ""

    def value(self, role: str, fields: Mapping[str, Any]) -> Any:
        """Return what a record holds for a role, just as it holds it."""
        return fields[self.roles[role][0][0]] if role in self.roles else None

    def _choose(self, role: str) -> _Choice | None:
        if role in self._given:
            return self._named(self._given[role])
        for choice in _CHOICES[role]:
            if all(name in self._names for group in choice for name in group):
                return [[self._names[name] for name in group] for group in choice]
        return None

    def _named(self, spellings: Iterable[str]) -> _Choice | None:
        groups = [[one] if one in self.header else one.split("+") for one in spellings]
        try:
            return [list(map(self._column, group)) for group in groups]
        except InputError:
            return None

    def _column(self, name: str) -> str:
        if name and name in self.header:
            return name
        if _plain(name) and _plain(name) in self._names:
            return self._names[_plain(name)]
        if name.isdecimal() and 1 <= int(name[:9]) <= len(self.header):
            return self.header[int(name) - 1]
        raise InputError(name)


def flag_for(role: str) -> str:
    """Return the advice that goes with a column that was not found."""
    return f"give the right one's name or number with --{role}-column"


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None or value != value or isinstance(value, list | dict) else str(value)
