"""The reasons to look at an item, from the most serious to the least."""

from typing import NamedTuple

HIGH, MEDIUM, LOW = 1, 2, 3


class Wording(NamedTuple):
    title: str
    priority: int
    meaning: str
    advice: str
    chance: float = 0.0  # at most this share of the sound items that are tested get the flag
    tested: str = ""  # the figure that a tested item has


_AFTER_DRIFT = (
    "The item may have been edited, moved, taught or exposed. Scores still use the bank's values: "
    "if the change is real, calibrate the item again."
)

WORDING = {
    "key": Wording(
        "Check the key",
        HIGH,
        "Abler persons get the item right less often than weaker ones.",
        "The key may be wrong, or the question misleading. Read the item; then correct the key or "
        "leave the item unscored (--unscored), and score again. In a questionnaire, this is merely "
        "a statement that is worded the other way round.",
    ),
    "distractor": Wording(
        "Abler persons prefer another option",
        HIGH,
        "An option that is marked wrong draws abler persons more than the key does.",
        "The key may be wrong, or both options defensible; or the item sets a trap that only the "
        "able notice. Have an expert read it. Then correct the key, accept both options, or leave "
        "the item unscored (--unscored), and score again.",
    ),
    "leaked": Wording(
        "Likely leaked",
        HIGH,
        "A group of persons does better or faster on a set of items, this among them, than on the "
        "rest of the test.",
        "A shared course or specialty can look the same. See what the items have in common, such "
        "as a topic or an earlier form, before you retire them.",
    ),
    "compromised": Wording(
        "Listed as compromised",
        MEDIUM,
        "The item is on the list that was given with --compromised.",
        "This is not a finding of the report. The item counts in scores unless it is unscored.",
    ),
    "dif": Wording(
        "Answers differ by group",
        MEDIUM,
        "Equally able persons score differently on the item, depending on their group (DIF).",
        "This does not show bias: groups may really differ in what the item asks, by curriculum "
        "for instance. Have it read for wording or content that is unfair to a group.",
        0.01,
        "dif_p",
    ),
    "difficulty-drift": Wording(
        "Difficulty has changed",
        MEDIUM,
        "The item is easier or harder than the bank says, beyond what the other items share.",
        _AFTER_DRIFT,
        0.003,
        "difficulty_z",
    ),
    "slope-drift": Wording(
        "Slope has changed",
        MEDIUM,
        "The item tells abilities apart more sharply, or less, than the bank says.",
        _AFTER_DRIFT,
        0.001,
        "slope_z",
    ),
    "step-drift": Wording(
        "A step has changed",
        MEDIUM,
        "One of the item's scores is easier or harder to reach than the bank says.",
        "The marking guide, the markers or the labels may have changed. Scores still use the "
        "bank's values: if the change is real, calibrate the item again.",
        0.001,
        "step_z",
    ),
    "answers-aside": Wording(
        "Answers set aside",
        MEDIUM,
        "The model has no values for the item, so its answers do not count towards ability.",
        "Usually too few answered it, or nearly all answered alike. If hardly anyone was right, "
        "check the key. Otherwise it needs more data.",
    ),
    "weak": Wording(
        "Barely tells abilities apart",
        MEDIUM,
        "Abler persons do hardly better on the item than weaker ones.",
        "It may be ambiguous, or ask about something else than the other items. It adds little to "
        "the scores. Revise or replace it, unless the test needs its content.",
    ),
    "limit": Wording(
        "Many reach the time limit",
        MEDIUM,
        "At least a tenth of the item's times stop at its limit.",
        "Speeds allow for this, but abilities do not: who runs out of time may have known the "
        "answer. Unless speed is part of what you test, allow more time.",
    ),
    "rapid": Wording(
        "Much rapid guessing",
        MEDIUM,
        "At least a tenth of the item's times are too short for reading it.",
        "It may come late in the test or look laborious, and then seems harder than it is; or it "
        "can really be answered at a glance. --rapid drop leaves such answers out.",
    ),
    "answers-misfit": Wording(
        "Answers stray from the model",
        LOW,
        "At some abilities, persons score higher or lower on the item than the model expects.",
        "A small gap hardly moves scores, and is often due to guessing. If it is large, read the "
        "item, or try another model (--model).",
        0.005,
        "rmsd",
    ),
    "time-dif": Wording(
        "Times differ by group",
        LOW,
        "Equally fast persons need different times for the item, depending on their group.",
        "Long or difficult wording often slows those who read in a second language. It matters "
        "most where time is short.",
        0.01,
        "time_dif_p",
    ),
    "length-drift": Wording(
        "Takes more or less time now",
        LOW,
        "The item takes longer or shorter than the bank says, beyond what the other items share.",
        "Its text, layout or place may have changed. If it has become both quicker and easier, it "
        "may be known in advance.",
        0.001,
        "beta_z",
    ),
    "spread-drift": Wording(
        "Spread of times has changed",
        LOW,
        "The item's times vary more, or less, than the bank says.",
        "Some persons may skip through it, or be held up by it. Look at its times.",
        0.001,
        "alpha_z",
    ),
    "times-misfit": Wording(
        "Times stray from the model",
        LOW,
        "The item's times differ from what the model expects, or unusually many are extreme.",
        "Breaks, skipping, and a first item that includes the instructions all do this. It bears "
        "on speeds and on flags for times, not on right and wrong.",
        0.003,
        "residual_sd",
    ),
    "times-aside": Wording(
        "Times set aside",
        LOW,
        "The model has no values for the item's times, so they do not count towards speed.",
        "Usually there were too few, or all were the same. Check how they were recorded.",
    ),
}
