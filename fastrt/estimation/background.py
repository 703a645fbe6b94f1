"""Persons' groups and covariates, as a regression of a trait needs them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from fastrt.choices import MAX_GROUPS, MAX_TERMS
from fastrt.data.core import Data, Kind
from fastrt.data.persons import as_numbers
from fastrt.errors import InputError, counted, listing
from fastrt.io.selection import natural_order
from fastrt.model.population import EVERYONE, Population
from fastrt.runtime.arrays import Floats, Ints, frozen
from fastrt.runtime.blocks import Blocks

MISSING = "(missing)"  # the group or level of persons who have none
LARGEST = "(largest)"  # as the reference, where any origin will do
FEW_PERSONS = 100  # Smaller groups are shrunk towards the others.
_FEWEST_IN_REFERENCE = 10
_COLLINEAR = 1e-9  # the least share of a covariate's variance that must be its own
_GLANCE = 200  # rows
_DENSE_GROUPS = 16


def _labels(column: Any) -> list[str]:
    return column.fill_null(MISSING).unique().to_pylist()


def sorted_labels(labels: set[str]) -> list[str]:
    """By value where all are numbers, and with the missing last."""
    import pyarrow as pa

    known = sorted(labels - {MISSING}, key=natural_order)
    if (numbers := as_numbers(pa.array(known, pa.string()))) is not None:
        known = [known[index] for index in np.argsort(numbers, kind="stable")]
    return known + [MISSING] * (MISSING in labels)


def _numbers(column: Any, labels: Sequence[str], what: str) -> Ints:
    import pyarrow as pa
    import pyarrow.compute as pc

    column = column.fill_null(MISSING)
    found = pc.index_in(column, pa.array(labels, pa.string()))
    if found.null_count:
        unseen = listing(column.filter(found.is_null()).unique().to_pylist())
        raise InputError(
            f"The bank has not seen the {what} {unseen}; it has {listing(labels)}. Calibrate these "
            "persons with the bank as anchors, to estimate their population."
        )
    return frozen(found.to_numpy())


def group_numbers(block: Data, groups: Sequence[str]) -> Ints:
    if list(groups) == [EVERYONE] or (block.group is None and len(groups) == 1):
        return frozen(np.zeros(len(block), np.int32))
    if block.group is None:
        raise InputError(f"Name the column of the groups {listing(groups)} with --group.")
    return _numbers(block.group, groups, "group")


def membership(numbers: Ints, groups: int) -> Any:
    """By person and group, 1 or 0. It is sparse where groups are many."""
    if groups <= _DENSE_GROUPS:
        return np.eye(groups).take(numbers, axis=0)
    from scipy.sparse import csr_array

    rows = len(numbers)
    return csr_array((np.ones(rows), numbers.copy(), np.arange(rows + 1)), (rows, groups))


def term_matrix(block: Data, terms: Sequence[str], levels: Mapping[str, list[str]]) -> Floats:
    """By person and term. A term is a numeric covariate, which is 0 where it is missing, or
    "covariate=level". `levels` has each categorical covariate's, and a missing number's."""
    places, matrix = {term: at for at, term in enumerate(terms)}, np.zeros((len(terms), len(block)))
    known = {f"{name}={level}" for name in levels for level in levels[name]}
    for name in dict.fromkeys([*levels, *(term for term in terms if term not in known)]):
        if (column := block.covariates.get(name)) is None:
            raise InputError(f"The population depends on {name!r}. Name it in --covariates.")
        if isinstance(column, np.ndarray) != (name in places):
            raise InputError(f"The covariate {name!r} is numbers in some data and text in others.")
        if name in places:
            codes = np.isnan(column)
            matrix[places[name]] = np.where(codes, 0.0, column)
            if name not in levels and codes.any():
                raise InputError(f"The covariate {name!r} is missing here, but never in the bank.")
        else:
            codes = _numbers(column, levels[name], f"level of {name!r}")
        for code, level in enumerate(levels.get(name, ())):
            if (at := places.get(f"{name}={level}")) is not None:
                matrix[at] = codes == code
    return matrix.T


def _seen_labels(block: Data) -> tuple[set[str], dict[str, set[str]]]:
    """The groups, and each covariate's levels; a numeric one has "" for its numbers."""
    groups = [EVERYONE] if block.group is None else _labels(block.group)
    return set(groups), {
        name: {"", *[MISSING] * bool(np.isnan(column).any())}
        if isinstance(column, np.ndarray)
        else set(_labels(column))
        for name, column in block.covariates.items()
    }


def _refuse_many(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"{count:,} or more {what} exceed the limit of {limit:,}. Check that no column of IDs "
            "or of free text is among --group and --covariates."
        )


def _too_few(persons: float, largest: float) -> bool:
    """To set the scale."""
    return persons < min(_FEWEST_IN_REFERENCE, 0.5 * largest)


def _group_sizes(block: Data) -> tuple[Counter[str]]:
    if block.group is None:
        return (Counter(),)
    encoded = block.group.fill_null(MISSING).dictionary_encode()
    sizes = np.bincount(encoded.indices.to_numpy(), block.mass(0), len(encoded.dictionary))
    return (Counter(dict(zip(encoded.dictionary.to_pylist(), sizes.tolist(), strict=True))),)


def substitute_reference(blocks: Blocks[Data]) -> str | None:
    """The largest group, if the first is too small to set the scale."""
    (sizes,) = blocks.total(_group_sizes)
    if not (labels := sorted_labels(set(sizes))):
        return None
    largest = max(labels, key=sizes.__getitem__)
    return largest if _too_few(sizes[labels[0]], sizes[largest]) else None


class Background:
    """Covariates are centred in each group and made orthonormal, which `regressors` gives and
    `whitening` undoes. Nobody is dropped: a missing label or number gets a term of its own."""

    def __init__(self, blocks: Blocks[Data], kind: Kind, reference: Any = None) -> None:
        self._kind = kind
        self._find_labels(blocks)
        self.persons, self.masses, sums = blocks.total(self._sums)
        self.centres = sums / np.where(self.masses > 0, self.masses, 1)[:, None]
        self.unanimous = np.zeros(len(self.groups), bool)  # Such a group has no finite mean.
        if kind == "responses" and len(self.groups) > 1:
            answers, total, squares = blocks.total(self._answer_sums)[0]
            self.unanimous = (answers > 0) & (answers * squares == total**2)
        self.reference = self._reference(reference)
        self.whitening = np.zeros((0, 0))
        if self.terms:
            self._whiten(blocks.total(self._products)[0] / self.masses.sum())

    def _find_labels(self, blocks: Blocks[Data]) -> None:
        groups, levels = set[str](), dict[str, set[str]]()
        for own_groups, own_levels in blocks.map(_seen_labels):
            groups |= own_groups
            levels |= {name: own | levels.get(name, set()) for name, own in own_levels.items()}
            _refuse_many(len(groups), MAX_GROUPS, "groups")
            terms = sum(len(own) - ("" not in own) for own in levels.values())
            _refuse_many(terms, MAX_TERMS, "covariates and levels")
        self.groups, self.terms = sorted_labels(groups), list[str]()
        self.levels = {name: sorted_labels(own) for name, own in levels.items() if own != {""}}
        for name, own in levels.items():
            if len(own) == 1 and "" not in own:
                raise InputError(f"The covariate {name!r} is the same for all. Leave it out.")
            others = [f"{name}={level}" for level in self.levels.get(name, ())[1:]]
            self.terms += [name] * ("" in own) + others

    def _counts(self, block: Data) -> Floats:
        """Persons who have no observation say nothing of the trait."""
        cells = block.cells(self._kind)
        seen = cells.observed()
        counts = block.mass(0) if block.weights is None else block.mass(0) * (block.weights > 0)
        return counts * (cells.row_counts(seen) > 0 if cells.sparse else seen.any(axis=1))

    def _sums(self, block: Data) -> tuple[Floats, Floats, Floats]:
        members, counts = membership(self.numbers(block), len(self.groups)), self._counts(block)
        masses = counts if block.weights is None else counts * block.weights
        weighted = term_matrix(block, self.terms, self.levels) * masses[:, None]
        return counts @ members, masses @ members, members.T @ weighted

    def _answer_sums(self, block: Data) -> tuple[Floats]:
        """Of the powers 0 to 2, by group, over enough answers to show whether they vary."""
        cells, numbers, size = block.cells("responses"), self.numbers(block), len(self.groups)

        def over(rows: Ints) -> Floats:
            own = cells.take(rows).as_sparse()
            groups, scores = own.by_row(numbers[rows]), own.values.astype(float)
            return np.array([np.bincount(groups, scores**power, size) for power in range(3)])

        answers, total, squares = sums = over(np.arange(0, len(block), 1 + len(block) // _GLANCE))
        return (sums + over(np.flatnonzero((answers * squares == total**2)[numbers])),)

    def _centred(self, block: Data) -> Floats:
        return term_matrix(block, self.terms, self.levels) - self.centres[self.numbers(block)]

    def _products(self, block: Data) -> tuple[Floats]:
        masses = self._counts(block) * (1 if block.weights is None else block.weights)
        weighted = self._centred(block) * np.sqrt(masses)[:, None]
        return (weighted.T @ weighted,)

    def _reference(self, name: Any) -> int:
        if name is LARGEST:
            return self._largest
        if name is not None and str(name) not in self.groups:
            raise InputError(f"The reference {name!r} is not among {listing(self.groups)}.")
        return 0 if name is None else self.groups.index(str(name))

    @property
    def _largest(self) -> int:
        return int((self.persons * ~self.unanimous).argmax())

    def check_reference(self) -> None:
        """Call this where the reference group sets the scale."""
        persons, largest = self.persons[self.reference], self._largest
        if _too_few(persons, self.persons[largest]):
            raise InputError(
                f"The reference group {self.groups[self.reference]!r} sets the scale, but has "
                f"{counted(persons, 'person')} with {self._kind}. Name a larger one, as in "
                f"--reference {self.groups[largest]}."
            )
        if self.unanimous[self.reference] and not self.unanimous.all():
            raise InputError(
                f"The reference group {self.groups[self.reference]!r} sets the scale, but all its "
                f"answers are the same. Name another, as in --reference {self.groups[largest]}."
            )

    def _whiten(self, covariance: Floats) -> None:
        """Gram–Schmidt, which names a term that follows from the earlier ones."""
        whitening, kept = np.zeros(covariance.shape), list[int]()
        sizes = np.abs(self.centres).max(axis=0) ** 2
        for term, name in enumerate(self.terms):
            earlier = whitening[:, : len(kept)]
            rest = -earlier @ (covariance[term] @ earlier)
            rest[term] += 1
            variance, varies = rest.dot(covariance[term]), covariance[term, term]
            if variance > _COLLINEAR * varies and varies > 1e-24 * sizes[term]:
                whitening[:, len(kept)] = rest / np.sqrt(variance)
                kept.append(term)
            elif not name.endswith(f"={MISSING}"):  # Those are often missing together.
                involved = rest**2 * covariance.diagonal() > 1e-6 * varies
                others = [self.terms[at] for at in np.flatnonzero(involved[:term])]
                causes = listing(others) if others else "the groups" * (len(self.groups) > 1)
                raise InputError(
                    f"The covariate {name!r} is "
                    + (f"collinear with {causes}" if causes else "the same for all")
                    + ", so it has no effect of its own. Leave it out."
                )
        self.terms, self.centres = [self.terms[term] for term in kept], self.centres[:, kept]
        self.whitening = whitening[kept, : len(kept)]

    def numbers(self, block: Data) -> Ints:
        return group_numbers(block, self.groups)

    def regressors(self, block: Data) -> Floats:
        return self._centred(block) @ self.whitening

    def population(
        self, mean: Floats, sd: Floats, effects: Floats, coefficients_se: Floats, **more: Any
    ) -> Population:
        """`effects` are the coefficients of the `regressors`."""
        coefficients = self.whitening @ effects
        return Population(
            groups=self.groups,
            share=self.masses / self.masses.sum(),
            mean=mean,
            sd=sd,
            intercept=mean - self.centres @ coefficients,
            total_sd=np.sqrt(sd**2 + effects.dot(effects)),
            coefficients=dict(zip(self.terms, coefficients, strict=True)),
            coefficients_se=dict(zip(self.terms, coefficients_se, strict=True)),
            levels=self.levels,
            **more,
        )

    @cached_property
    def small(self) -> Any:
        """By group. A lone group is never shrunk."""
        return ((self.persons < FEW_PERSONS) | self.unanimous) & (len(self.groups) > 1)

    def notes(self) -> list[str]:
        notes = []
        if MISSING in self.groups:
            persons = counted(self.persons[-1], "person")
            notes.append(f"Without a group, and so in the group {MISSING}: {persons}.")
        if lacking := [name for name, own in self.levels.items() if MISSING in own]:
            notes.append(f"Missing for some, who get their own coefficient: {listing(lacking)}.")
        reasons = {
            f"Under {FEW_PERSONS} persons, so shrunk towards the others": self.small
            & (self.persons > 0)
            & ~self.unanimous,
            "All answers are the same, so only shrinkage keeps the mean finite": self.unanimous,
            f"No {self._kind} that count, so the figures are only a guess": self.persons == 0,
        }
        for reason, groups in reasons.items():
            if groups.any():
                notes.append(f"{reason}: {listing(compress(self.groups, groups))}.")
        return notes
