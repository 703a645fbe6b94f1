"""Which items need work?"""

import numpy as np

from fastrt.errors import counted
from fastrt.item_checks.tables import item_tables
from fastrt.report.document import Answer, Chapter, Column, Link, Listing, Reason, Section
from fastrt.report.overview import Overview


def chapter(found: Overview) -> Chapter:
    bank, rows = found.bank, found.items
    traits = [bank.trait(name) for name in bank.population.traits] or [bank]
    fits = [item_tables(found.blocks, own, refit=False).fit.columns() for own in traits]
    flags = [own for fit in fits for name, own in fit.items() if name.endswith("misfit")]
    misfit = np.any(flags, axis=0)[rows]
    names = Column("item", "Item", [bank.names[row] for row in rows], "text", shown="always")
    reason = Reason("misfit", "Misfit", misfit, "The item does not behave as the model expects.")
    listing = Listing("item-list", "Items", "item", [names], [reason], view=[])
    headline = [Link(counted(misfit.sum(), "item"), "item-list"), " to look at."]
    answer = Answer("Which items need work?", "look" if misfit.any() else "clear", headline)
    return Chapter(answer, Section("items", answer.question, [listing]))
