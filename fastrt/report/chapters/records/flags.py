"""What each flag means, and what else than cheating gives it."""

from typing import NamedTuple

from fastrt.report.document import Link, Reason

LIST = "person-list"
NO_PROOF = "A flag is a reason to look, and no proof. Nor does the lack of one clear anyone."
SHARED_BACKGROUND = (
    "A shared language or curriculum leaves the same traces as cheating, for a whole group at once."
)


class Flag(NamedTuple):
    title: str
    meaning: str
    innocent: str

    @property
    def causes(self) -> str:
        return f"Innocent causes: {self.innocent}."


# By the names that their columns start with, in the order of their weight in the headline flag.
FLAGS = {
    "any": Flag(
        "Headline flag",
        "The record is unusual when the tests are combined. This is the flag to go by.",
        "chance, and any cause of the single tests' flags",
    ),
    "fast": Flag(
        "Very fast",
        "Much faster over the whole test than other persons.",
        "being a quick reader, knowing the subject well, haste, or giving up",
    ),
    "preknowledge": Flag(
        "Gain on compromised items",
        "Faster, or scoring higher, on the items taken as compromised than the person's own work "
        "on the other items predicts.",
        "knowing those items' topics well, an earlier attempt, a shared language or curriculum, or "
        "tiring or guessing on the other items",
    ),
    "similarity": Flag(
        "Similar answers",
        "The answers resemble one other person's, or those of several, more than their abilities "
        "explain. This does not say who copied, or that anyone did.",
        "studying together, a shared language or curriculum, the same way of using a rating "
        "scale, or a duplicated record",
    ),
    "time_fit": Flag(
        "Erratic times",
        "Times on single items stray unusually far from the person's own pace.",
        "breaks, interruptions, an accommodation, going back over items, or a fault in the timing",
    ),
    "change": Flag(
        "Change of pace",
        "The person became clearly faster or slower partway through.",
        "settling in, running out of time, tiredness, illness, or an interruption",
    ),
    "response_fit": Flag(
        "Erratic answers",
        "The answers do not fit together, as when easy items are wrong and hard ones right.",
        "slips, lucky guesses, uneven schooling, or trouble with the language",
    ),
    "rapid": Flag(
        "Rapid guessing",
        "At least two of the times, and a tenth or more, are too short for a real attempt at the "
        "item. The score may then misstate what the person can do. It is no part of the headline "
        "flag.",
        "running out of time, low stakes, skipping ahead, or a fault in the timing",
    ),
}
TESTS = [name for name in FLAGS if name not in ("any", "rapid")]  # that the headline flag pools
# These describe a way of working. They put nobody in the list.
ENDS = {
    "warm_up": Flag(
        "Slow start (warm-up)",
        "The times suggest a slow start. This is a rule of thumb, and no flag.",
        "nerves, or getting used to the test",
    ),
    "speeded": Flag(
        "Rushed end (speeded)",
        "The times suggest a rush on the last items. This is a rule of thumb, and no flag.",
        "running out of time, or losing interest",
    ),
}


def list_link(text: str, name: str, reasons: list[Reason]) -> Link | str:
    """To the listed persons who have this reason, if there are any."""
    return Link(text, LIST, reason=name) if any(own.name == name for own in reasons) else text
