"""How the report was made."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fastrt import __version__
from fastrt.errors import counted
from fastrt.model.population import WITH_ERRORS
from fastrt.report.document import Bullets, Chapter, Fact, Facts, Section, Statement
from fastrt.report.overview import Overview

_LONGEST_VALUE = 600


def shown_option(option: Any) -> str:
    """Files by name alone: a report travels, and should not carry its author's folders."""
    if isinstance(option, Mapping):
        pairs = (
            name if own is None else f"{name}={shown_option(own)}" for name, own in option.items()
        )
        return ", ".join(map(str, pairs))
    if isinstance(option, list | tuple):
        return ", ".join(map(shown_option, option))
    if isinstance(option, bool):
        return "yes" if option else "no"
    if isinstance(option, str | int | float):
        return str(option)
    return option.name if isinstance(option, Path) else "given"


def _option(name: str, value: Any) -> Fact:
    text = shown_option(value)
    cut = text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
    return Fact(name.replace("_", " ").capitalize(), cut)


def _notes(found: Overview) -> list[str]:
    """The lines on a population give figures for groups and levels of any size, even of one."""
    notes = dict.fromkeys([*found.bank.notes, *found.notes])
    return [note for note in notes if not (found.request.anonymous and WITH_ERRORS in note)]


def chapter(found: Overview) -> Chapter:
    bank = found.bank
    origin = "calibrated on these data" if found.own_bank else "given"
    fingerprint = hashlib.sha256(bank.to_json().encode()).hexdigest()
    facts = [
        Fact("fastrt", __version__),
        Fact("Item bank", f"{origin}, {counted(len(bank), 'item')}, SHA-256 {fingerprint}"),
        *(_option(name, value) for name, value in found.request.options.items()),
    ]
    notes = [Statement(note) for note in _notes(found)]
    parts = [Section("calibration", "What the calibration said", [Bullets(notes)])] * bool(notes)
    return Chapter(None, Section("about", "How this was made", [Facts(facts), *parts]))
