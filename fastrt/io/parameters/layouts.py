"""What the columns of a parameter table mean, in fastrt's layout and in other programs'."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """The role of each column. A layout applies to tables that have all of its `marks`."""

    roles: Mapping[str, str]
    marks: Collection[str] = ()


_K = r"([1-9]\d?)"  # a score above 0
# Roles by a pattern for the column's key, unless the layout says otherwise. The first fit counts.
_ROLES = {
    "slope|a|a1|discrimination|b_cat1_dim1": "slope",
    "intercept|d": "intercept",
    "difficulty|b": "difficulty",
    "xsi|xsi_item": "minus_intercept",
    "c|g|guess|guessing|lower|lower_asymptote": "guessing",
    "u|upper|upper_asymptote": "upper",
    f"(?:d|step)_?{_K}": r"step_\1",
    f"axsi_cat{_K}": r"minus_step_\1",
    f"b_?{_K}": r"threshold_\1",
    # Only partial-credit items have these: a step for the score 0, and each score's weight on θ.
    "d_?0": "step_0",
    r"ak_?(\d\d?)": r"weight_\1",
    f"b_cat{_K}_dim1": r"weighted_slope_\1",
    r"(d|b|ak|c|delta|beta|tau|step|threshold|cb|axsi)_?(cat)?\d+|steps?|thresholds?": "other_step",
    r"(a|slope)_?([2-9]|\d\d+)|b_cat\d+_dim\d+": "other_slope",
    "D|scaling": "scaling",
    "means|ability_mean": "ability_mean",
    "ability_sd": "ability_sd",
    "f1|ability_variance": "ability_variance",
    f"(slope|intercept|guessing|step_{_K})_se": r"\1_se",
}
_OWN = ("alpha", "beta", "alpha_se", "beta_se", "time_limit", "rapid_threshold", "steadiness")
_TIMES = {name: name for name in _OWN}
LAYOUTS = {
    "catr": Layout({**_TIMES, "d": "upper"}, marks=("a", "b", "d")),
    "fastrt": Layout(_TIMES),
    "tam": Layout({"alpha": "slope", "beta": "difficulty"}),
}
UNCLEAR_STEPS = (
    "steps of items with several scores, which programs define in different ways. Name the columns "
    "d1, d2, … if they are added to slope × θ, or b1, b2, … if they are points on the scale of θ. "
    "From TAM, write $item."
)
# Roles that fastrt does not read: the value that leaves the model as it is, and what others mean.
UNREAD = {
    "upper": (1.0, "an upper asymptote (4PL). fastrt cannot score it."),
    "other_slope": (0.0, "slopes on a further trait. fastrt cannot score it."),
    "other_step": (float("nan"), UNCLEAR_STEPS),
}
# The words for each family, and the columns in which they stand.
FAMILY_WORDS = {
    "rasch": r"rasch|1[ -]?plm?",
    "2pl": r"2[ -]?plm?",
    "3pl": r"3[ -]?plm?",
    "graded": r"graded( response)?( model)?|grm?",
    "partial": r"(generali[sz]ed )?partial( credit)?( model)?|g?pcm?",
}
MODEL_KEYS = "model|irt_model|itemtype|link|metric"
# Columns that describe the model in words, and the words that fit fastrt's.
WORDS = {
    MODEL_KEYS: "|".join([*FAMILY_WORDS.values(), r"dich\w*|drm|logi\w+"]),
    "time_unit|unit": "s|sec|seconds?",
}
_HARMLESS = re.compile(
    # uncertainty
    r"(.*_)?(se|s_e|stderr|std_err|std_error|standard_error)(_?\d+)?|se_.*|se[abcdgu]\d?|[abcdgu]se"
    r"|(alpha|beta|slope|intercept|difficulty|a|b|d)_(low|high)|ci_.*|r_hat|ess"
    # classical statistics and fit
    r"|n|n_.*(persons|obs|times|responses|answers)|count|sample_size|exposure(_rate)?"
    r"|m|p|p_?val(ue)?s?"
    r"|(prop|proportion|pct|percent|share)_?(correct|right)|r_?p?bis|pbis|(point_)?biserial|rit|rir"
    r"|(infit|outfit|rmsd|rmsea|s_x2|chisq|chi2)(_.*)?|df|.*_(p|flag)"
    # bookkeeping
    r"|(item_)?(content|area|domain|topic|strand|standard|objective)(_?(area|id|code))?"
    r"|section|form|booklet|block"
    r"|(item_)?(key|position|order|sequence|number|no|nr|id|name|label|text|stem|type|status)"
    r"|items?|group|grade|year|date|version|author|notes?|comments?|description|source"
    r"|x|index|unnamed_\d+|index_level_\d+"
)


def key_of(heading: str) -> str:
    """A heading without its spelling. `D`, the scaling constant, is not `d`."""
    heading = heading.removeprefix("items.")  # mirt's, where it writes the population too
    return heading if heading == "D" else re.sub(r"[\W_]+", "_", heading.lower()).strip("_")


def role_of(key: str, layout: Layout) -> str | None:
    fits = ((re.fullmatch(pattern, key), role) for pattern, role in _ROLES.items())
    general = (match.expand(role) for match, role in fits if match)
    return layout.roles.get(key) or next(general, None)


def is_harmless(key: str) -> bool:
    """Whether a column without a role plainly leaves the model as it is."""
    return _HARMLESS.fullmatch(key) is not None
