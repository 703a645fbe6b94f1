"""The values that options take, default first, and the limits on input."""

SPEED_METHODS = ("bisquare", "huber", "ml", "ordered")
TIME_METHODS = ("ml", "robust", "bayes")
ABILITY_METHODS = ("eap", "map", "ml", "wle", "huber", "bisquare", "sum")
OMITS = ("missing", "wrong")
RAPID = ("keep", "drop")
JOINT_METHODS = ("ml", "erbm", "irbm", "irbmp", "auto")
RESPONSE_METHODS = ("auto", "ml", "erbm", "irbm", "irbmp", "jackknife", "bootstrap", "rmml")
MODELS = ("2pl", "rasch", "3pl", "graded", "partial")
UNITS = ("s", "ms", "min", "log")
TABLE_FORMATS = ("csv", "tsv", "parquet", "xlsx")
TABLE_STYLES = ("fastrt", "mirt", "irt")
TABLE_LAYOUTS = ("fastrt", "tam", "catr", "graded", "partial")
FITTED_TRAITS = ("normal", "flexible")
TRAITS = ("normal", "t5", "beta")
REPEATS = ("error", "sum")

MAX_ITEMS = 50_000
MAX_CODE = 100  # of a response
MAX_CATEGORIES = 30  # of an item
MAX_CUTS = 100
MAX_DRAWS = 1_000  # plausible values of a person
MAX_SUMMED_ITEMS = 1_000  # that one person answers
MAX_GROUPS = 2_000
MAX_FLEXIBLE_GROUPS = 200
MAX_TERMS = 1_000  # covariates, with one for each level but the first
MAX_COLUMNS = 200_000
MAX_NAME_LENGTH = 1_000
MAX_ROW_BYTES = 16 << 20
# Up to here, fits form the whole information matrix.
MAX_HESSIAN_ITEMS = 600
