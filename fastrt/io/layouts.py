"""What the columns of a parameter table mean, in fastrt's layout and in other programs'."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """The role of each column. A layout applies to tables that have all of its `marks`."""

    roles: Mapping[str, str]
    marks: Collection[str] = ()


# Roles by a pattern for the column's key, unless the layout says otherwise.
_ROLES = {
    "slope|a|a1|discrimination|b_cat1_dim1": "slope",
    "intercept|d": "intercept",
    "difficulty|b": "difficulty",
    "xsi|xsi_item|axsi_cat1": "minus_intercept",
    "c|g|guess|guessing|lower|lower_asymptote": "guessing",
    "u|upper|upper_asymptote": "upper",
    r"(d|b|ak|c|delta|beta|tau|step|threshold|cb)_?(cat)?\d+|steps?|thresholds?": "step",
    r"axsi_cat\d+|b_cat\d+_dim1": "step",
    r"(a|slope)_?([2-9]|\d\d+)|b_cat\d+_dim\d+": "other_slope",
    "D|scaling": "scaling",
    "means|ability_mean": "ability_mean",
    "ability_sd": "ability_sd",
    "f1|ability_variance": "ability_variance",
    "slope_se": "slope_se",
    "intercept_se": "intercept_se",
}
_TIMES = {name: name for name in ("alpha", "beta", "alpha_se", "beta_se")}
LAYOUTS = {
    "catr": Layout({**_TIMES, "d": "upper"}, marks=("a", "b", "d")),
    "fastrt": Layout(_TIMES),
    "tam": Layout({"alpha": "slope", "beta": "difficulty"}),
}
# Roles of models that fastrt does not score: the value that leaves a 2PL, and the model.
BEYOND_2PL = {
    "guessing": (0.0, "a lower asymptote (3PL)"),
    "upper": (1.0, "an upper asymptote (4PL)"),
    "step": (float("nan"), "steps of items with several scores"),
    "other_slope": (0.0, "slopes on a further trait"),
}
# Columns that describe the model in words, and the words that fit fastrt's.
WORDS = {
    "model|irt_model|itemtype|link|metric": r"[12][ -]?plm?|rasch|dich\w*|drm|logi\w+",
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
    general = (role for pattern, role in _ROLES.items() if re.fullmatch(pattern, key))
    return layout.roles.get(key) or next(general, None)


def is_harmless(key: str) -> bool:
    """Whether a column without a role plainly leaves the model as it is."""
    return _HARMLESS.fullmatch(key) is not None
