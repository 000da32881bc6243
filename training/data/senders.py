"""Who sent a run, as the store, its filters and the training report spell it."""

LOCAL = "local"  # the sender or reviewer, where it was the command line and not a key
_PREFIX = "key:"


def sender_name(key_id: str | None) -> str:
    return _PREFIX + key_id if key_id else LOCAL


def key_id_of(sender: str) -> str:
    return sender.removeprefix(_PREFIX)
