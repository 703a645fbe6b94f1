"""Whether a key suits the options that were chosen, as judged on the whole input."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

from fastrt.data.answers import NUMBER, OMITTED, SCORED, Key
from fastrt.data.checks.stops import stop, wanted
from fastrt.errors import listing

# With this many answers to an item, somebody has chosen the right one. The smaller number does for
# an option that nobody chose on any item.
_MANY, _SOME = 100, 15
# With more options than this, persons wrote their answers in.
_MOST_OPTIONS = 12
_USUAL = set("ABCDEF123456")
_OPPOSITES = {"T": "F", "F": "T", "Y": "N", "N": "Y"}
# With this many keys and none of them 0, the options start at 1.
_KEYS_WITHOUT_ZERO = 20


def _is_option(label: str) -> bool:
    return len(label) == 1 and label.isascii() and label.isalnum()


def _run(known: set[str], seen: Collection[str]) -> set[str]:
    """The options that are `known`, usual, or next to one that is."""
    run = {label for label in known | (_USUAL & set(seen)) if _is_option(label)}
    run |= {_OPPOSITES[label] for label in run if label in _OPPOSITES}
    singles = sorted(filter(_is_option, seen))
    for label in singles + singles[::-1]:
        reach = 1 if label.isdigit() else 2  # Answer sheets skip I and O.
        if any(abs(ord(label) - ord(other)) <= reach for other in run):
            run.add(label)
    return run


def _is_code(label: str, answers: tuple[str, ...], options: Counter[str], run: set[str]) -> bool:
    if label in answers:
        return False
    if not any(map(str.isalnum, label)):
        return any(map(str.isalnum, "".join(answers)))
    if not all(map(_is_option, answers)) or len(options) > _MOST_OPTIONS:
        return False
    if answers[0].isdigit() != label[0].isdigit():
        return not (label in run and label.isalpha() and label in _USUAL)
    marks = set(re.sub(r"[|;,/+]", "", label))  # Several marks at once are a wrong answer.
    return label not in run and not (len(marks) > 1 and marks <= run)


def _check_codes(key: Key, chosen: dict[str, Counter[str]], seen: set[str]) -> None:
    keys = [answer for item in chosen for answer in key[item]]
    run = _run(set(keys), seen)
    if "0" not in keys and sum(map(str.isdigit, keys)) >= _KEYS_WITHOUT_ZERO:
        run.discard("0")
    for item, options in chosen.items():
        if codes := [label for label in options if _is_code(label, key[item], options, run)]:
            others = sorted(options.keys() - codes) or key[item]
            raise stop(
                "codes",
                f"Item {item!r} has the response {codes[0][:40]!r}, which stands apart from its "
                f"options {listing(others)} as a code does. If it marks omitted answers, pass it "
                "to --missing-responses (missing_responses in read), with --omits wrong if those "
                "count as wrong.",
            )


def _check_offered(key: Key, chosen: dict[str, Counter[str]], seen: set[str]) -> None:
    run, kinds = _run(set(), seen) | _USUAL, {bool(NUMBER.fullmatch(label)) for label in seen}
    keyed = Counter(answer for item in chosen for answer in key[item])
    run = _run(run | {answer for answer in keyed if answer in seen or keyed[answer] > 1}, keyed)
    for item, options in chosen.items():
        unchosen = [answer for answer in key[item] if answer not in options]
        if options.total() < _MANY or len(unchosen) < len(key[item]):
            lettered = all(map(_is_option, options))
            unchosen = [
                answer
                for answer in unchosen
                if answer not in seen
                and (
                    (lettered and options.total() >= _SOME)
                    or (lettered and answer not in run and not NUMBER.fullmatch(answer))
                    or bool(NUMBER.fullmatch(answer)) not in kinds
                )
            ]
        if unchosen:
            raise stop(
                "key",
                f"The key of item {item!r} is {unchosen[0]!r}, but its {options.total():,} "
                f"responses are {listing(sorted(options))}. Correct the key, or write 'scored' "
                "there if these are scores already.",
            )


def _check_unscored(key: Key, chosen: dict[str, Counter[str]], seen: set[str]) -> None:
    """Scores that are keyed again would mostly turn into zeros."""
    odd = [item for item in chosen if set(key[item]) - {"0", "1"}]
    if seen == {"0", "1"} and odd:
        raise stop(
            "key",
            f"The responses are all 0 or 1, but the key of item {odd[0]!r} is "
            f"{key[odd[0]][0]!r}. If they are scores already, leave out --key.",
        )


def check_key(key: Key, counts: Counter[tuple[str, str]], as_is: tuple[str, ...]) -> None:
    """`counts` are by item and option."""
    chosen: dict[str, Counter[str]] = defaultdict(Counter)
    for (item, label), count in counts.items():
        if key[item] != SCORED and label != OMITTED:
            chosen[item][label] = count
    seen = {label for options in chosen.values() for label in options}
    if wanted("key", as_is):
        _check_unscored(key, chosen, seen)
        _check_offered(key, chosen, seen)
    if wanted("codes", as_is):
        _check_codes(key, chosen, seen)
