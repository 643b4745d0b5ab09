"""The vocabulary by which URLs, attributes and link texts name what a request does."""

import re

_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z]?[^\W\dA-Z_]+|[A-Z]|\d+")


def _parse_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


STRONG_VERBS = _parse_word_set(
    """delete del remove destroy trash untrash purge erase wipe revoke discard undelete truncate
    expunge flush activate deactivate reactivate enable disable approve unapprove disapprove
    unpublish uninstall unsubscribe unsuspend unban unblock unspam unarchive unfollow unwatch
    unlike unstar unflag unpin unassign unenrol unenroll impersonate masquerade toggle rollback
    regenerate reindex resend reboot shutdown upvote downvote
    löschen loeschen entfernen supprimer eliminar borrar excluir elimina verwijderen usuń удалить
    删除 削除 삭제"""
)
"""Verbs that almost always denote a change of state."""
CONTEXT_VERBS = _parse_word_set(
    """accept reject decline deny cancel publish suspend ban restore revert reset restart retry
    reopen resolve dismiss subscribe duplicate clone unlock promote demote refund terminate kill
    abort clear mark vote send enrol enroll assign rebuild unlink detach prune undo moveup
    movedown"""
)
"""Verbs that also name ordinary pages, and so count only with a record ID or an object."""
WEAK_VERBS = _parse_word_set(
    """archive block close complete confirm copy deploy drop empty execute favorite favourite flag
    follow hide install invite join leave like lock merge move mute patrol pause pin renew resume
    rm run save set spam star start stop switch sync trigger update upgrade watch"""
)
"""Verbs that are often nouns, and so count only as a command or directly after a record ID."""
VERBS = STRONG_VERBS | CONTEXT_VERBS | WEAK_VERBS

OBJECTS = _parse_word_set(
    """account address all article attachment basket bookmark cache cart category comment cron
    database db entry everything favorite favourite file folder forum group image index invite
    invoice issue item job link list log member membership message module node notification order
    page payment permanently photo plugin post product profile project read record row selected
    session spam status subscription table tag task theme thread ticket token topic unread user
    watchlist wishlist patrolled seen forever now done"""
)
"""The nouns that an application's commands apply to."""
PARTICLES = _parse_word_set("do mass bulk batch ajax admin quick force soft to from as my this")
READ_WORDS = _parse_word_set(
    """get list search query queries find fetch load read view show browse filter lookup count
    suggest autocomplete preview render data content results page offset limit cursor sort paged
    draw more config translations negotiate refresh"""
)
WRITE_WORDS = _parse_word_set("add create insert submit autosave track increment")
"""Verbs that denote a write in a POST request, but usually lead to a form in a link."""

_IDIOMS = {
    "close": _parse_word_set("account issue session thread ticket topic"),
    "empty": _parse_word_set("bag basket cache cart folder log queue spam table trash wishlist"),
    "run": _parse_word_set("backup cron import job migration queue task"),
}
"""The objects with which a weak verb is a command even without a record ID."""
_STATES = (
    "flag|status|state|(?:in)?active|(?:en|dis)abled|default|primary|featured|sticky|public|"
    "private|visible|visibility|hidden|online|offline|(?:un)?paid|(?:un)?published"
)
_ACCOUNT_PROPERTIES = (
    "password|2fa|mfa|(?:api)?key|token|access|permission|role|admin|administrator|moderator|"
    "owner|staff|superuser|invitation|invite|e?mail|activation|confirmation|verification|reminder"
)


def split_words(text: str) -> list[str]:
    """Split `massDelete`, `delete_user` or `Move to Trash` into lower-case words."""
    return [word.lower() for word in _WORD.findall(text)]


def is_object(word: str) -> bool:
    return word in OBJECTS or word.removesuffix("s") in OBJECTS


def find_verb(words: list[str]) -> str | None:
    """Return the first state-changing verb, also one joined to its object as in `deletecomment`."""
    for word in words:
        if word in VERBS:
            return word
        if match := _COMPOUND.fullmatch(word):
            return match[1] or match[2]
    return None


def find_idiom_verb(words: list[str]) -> str | None:
    """Return the verb if `words` are a weak verb and its object in either order: `empty cart`."""
    for verb, noun in (words, words[::-1]) if len(words) == 2 else ():
        if noun.removesuffix("s") in _IDIOMS.get(verb, ()):
            return verb
    return None


def find_setter_verb(words: list[str]) -> str | None:
    """Return the verb if `words` change a property of a record: `setflag`, `make admin`.

    Without a record, such words name a form, as `/reset-password` does.
    """
    match = _SETTER.fullmatch("".join(words))
    return match and (match[1] or match[2])


def is_command(words: list[str]) -> bool:
    """Return whether `words` are only verbs, objects and particles, unlike those of a title."""
    return all(
        word in VERBS or word in PARTICLES or is_object(word) or _COMPOUND.fullmatch(word)
        for word in words
    )


_VERB_PATTERN = "|".join(sorted(STRONG_VERBS | CONTEXT_VERBS))
_OBJECT_PATTERN = f"(?:{'|'.join(sorted(OBJECTS | {'do', 'mass', 'bulk'}))})s?"
_COMPOUND = re.compile(
    f"({_VERB_PATTERN}|spam){_OBJECT_PATTERN}|{_OBJECT_PATTERN}({_VERB_PATTERN})"
)
_SETTER = re.compile(
    f"(?:({_VERB_PATTERN}|set|unset|make|grant|generate)(?:as|to|new)?"
    f"(?:{_STATES}|{_ACCOUNT_PROPERTIES})|(change|update|switch)(?:{_STATES}))s?"
)
