"""Prompts that no cache holds, and that a model goes on with."""

import random

_PARTS = (
    ("Then", "Later", "At dawn", "That night", "By noon", "Soon", "In spring", "Once more", "At last"),
    ("the", "a", "one", "another", "her", "his"),
    ("old", "young", "tired", "clever", "quiet", "proud", "hungry", "careful", "tall", "kind"),
    ("sailor", "doctor", "farmer", "teacher", "painter", "soldier", "baker", "judge", "child", "friend"),
    ("carried", "found", "sold", "hid", "mended", "lost", "opened", "painted", "bought", "dropped"),
    ("a map", "the key", "a letter", "the boat", "a clock", "the lamp", "a coat", "some bread", "a book"),
    ("near", "behind", "under", "beside", "beyond", "inside"),
    ("the bridge.", "the mill.", "the market.", "the river.", "the tower.", "the garden.", "the station."),
)
_TASK = "Go on with this story, for at least two thousand words."
_OPEN_END = "The longest part of the story begins when"


def cold_prompt(words: int) -> str:
    """A cache matches from the first token, so the prompt starts with letters drawn afresh."""
    draw = random.Random()
    story = ["".join(draw.choices("ABCDEFGHIJKLMNOPQRSTUVWXYZ", k=8)) + ".", *_TASK.split()]
    ending = _OPEN_END.split()
    while len(story) < words:
        story += " ".join(map(draw.choice, _PARTS)).split()
    return " ".join([*story[: max(words - len(ending), 1)], *ending])
