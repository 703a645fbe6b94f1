"""Per-person status codes, as kernels write them, and the words that users see."""

# Codes up to NOT_CONVERGED come with an estimate.
OK, ONE_TIME, RESTARTED, NOT_CONVERGED, NO_TIMES, CONSTANT_TIMES = range(6)
NO_RESPONSES, ALL_CORRECT, ALL_WRONG, NO_SOLUTION, ALL_AT_LIMIT, INVALID = range(6, 12)

WORDS = (
    "ok",
    "one_time",
    "restarted",
    "not_converged",
    "no_times",
    "constant_times",
    "no_responses",
    "all_correct",
    "all_wrong",
    "no_solution",
    "all_at_limit",
)

# A row with one value on this many items, and no other, holds a code rather than times.
CONSTANT_RUN = 5
# The key of an empty ID.
BLANK_KEY = -1
