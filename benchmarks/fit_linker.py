"""`python -m benchmarks.fit_linker [DATA]` rewrites the ranker's weights, from unfrozen rows."""

import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from benchmarks.gold import Example, View, views
from oven.linking import Linker, LinkingSettings, Mention
from oven.linking.mentions.class_list import ALONE, ClassList, class_list
from oven.linking.ranker.fit import Cases, cases, fit
from oven.linking.ranker.model import WEIGHTS_FILE

VIEW_WEIGHTS = {"full": 1.0, "wide": 0.5, "titles": 0.1}
# The published links are of the classes that were easy to match, so they count for less.
FILE_WEIGHTS = {"imagenet21k": 0.4, "objects": 1.5, "early_answers": 0.6, "species": 0.3}
FILE_WEIGHTS |= {"bare_labels": 0.3, "vqa_answers": 1.5}
# The encoder only corrects the other features. A fit with it gave about these, in every family.
ENCODER_WEIGHTS = {"meaning_gain": [1.1], "meaning_loss": [-0.8]}
_STARTS = {
    "is_a_label": -9, "with_comma": 6, "type_fits": 2, "as_food": 2, "whole_answer": 2,
    "with_asked_noun": 1.5, "in_a_phrase": 1, "with_kind": 1, "with_make": 2, "beside_its_kind": -2,
    "is_the_sport": -3, "asks_behind_the_camera": 6, "title_adds_maker_or_nickname": 4,
    "is_a_work_or_person": -3, "only_modifies": -3, "proper_title": -2, "with_article": -2,
    "accented": -2, "title_hit": -2, "text_hit": -2, "cut_place": -2, "without_make": -2,
    "punctuated": -2, "respelt": -1, "to_rare_word": -2, "is_a_colour": 2, "is_a_list": 2,
    "is_anybody": 2, "asks_colour": 2, "asks_why": 2,
}  # fmt: skip
# Signs that are known beforehand, so that no accident of the labels can turn them round.
_NEVER_NEGATIVE = """about_in_context about_in_sense about_in_lineage first_synonym label_in_about
    more_synonyms popularity qualifier_in_context scientific title title_in_context title_in_label
    type_fits only_meaning title_adds_maker_or_nickname wordnet_names group_for_a_group"""
_NEVER_POSITIVE = """about_in_rivals about_something_else accented ambiguous_name cut_left cut_place
    cut_right extra_title_words is_a_place_or_company is_a_work_or_person is_an_idea
    label_words_missing loose_alias minor_sense missed_synonyms name_unconfirmed plural proper_alias
    proper_title qualifier_unexplained reordered respaced respelt twice type_clashes unsure_sense
    with_article rarer_meaning later_sense one_word_unconfirmed younger_twin younger_namesake
    species_for_a_group group_for_a_species possessive punctuated"""
PRIORS = {
    name: (
        _STARTS.get(name, 0.0),
        0 if name in _NEVER_NEGATIVE.split() else None,
        0 if name in _NEVER_POSITIVE.split() else None,
    )
    for name in (*_STARTS, *_NEVER_NEGATIVE.split(), *_NEVER_POSITIVE.split())
}
# Too few rows show these, and a wrong link costs more than a missed one.
PRIORS |= dict.fromkeys(("guessed_qualifier", "another_type", "kind_clashes"), (-3.0, None, -3.0))


def class_lists(examples: Sequence[Example]) -> dict[str, ClassList]:
    names = {example.class_list for example in examples} - {""}
    return {"": ALONE} | {
        name: class_list(e.mention for e in examples if e.class_list == name) for name in names
    }


def _weight(example: Example) -> float:
    """Our synsets are of those without a published link, so too many of them have no entity."""
    return (
        0.5
        if example.file == "synsets" and not example.right
        else FILE_WEIGHTS.get(example.file, 1)
    )


def with_bare_labels(examples: Sequence[Example]) -> list[Example]:
    """Many users give no kind, so labels of everyday things are also fitted without theirs."""
    bare = (
        e._replace(file="bare_labels", mention=Mention(e.mention.text), class_list="")
        for e in examples
        if e.file == "objects" or e.mention.kind in ("food", "flower", "sport", "scene")
    )
    return [*examples, *bare]


def make_cases(linker: Linker, examples: Sequence[Example], view: str) -> Cases:
    siblings = class_lists(examples)
    choices = linker.choices([siblings[e.class_list].completed(e.mention) for e in examples])
    labels = {
        "right": pl.Series(
            [[int(q[1:]) for q in e.right] for e in examples], dtype=pl.List(pl.UInt32)
        ),
        "weight": [_weight(example) * VIEW_WEIGHTS[view] for example in examples],
        "is_an_entity": [bool(e.right or e.is_absent or not e.mention.question) for e in examples],
    }
    return cases(choices, pl.DataFrame(labels))


def unfrozen_cases(known: dict[str, View]) -> list[Cases]:
    return [
        make_cases(
            Linker(kb, LinkingSettings(), {}),
            with_bare_labels([example for example in examples if not example.is_frozen]),
            view,
        )
        for view, (kb, examples) in known.items()
    ]


def write_weights(groups: Sequence[Cases]) -> None:
    weights = fit(groups, PRIORS) | ENCODER_WEIGHTS
    lines = (f"{json.dumps(name)}: {row}" for name, row in weights.items())
    WEIGHTS_FILE.resolve().write_text("{\n " + ",\n ".join(lines) + "\n}\n")


if __name__ == "__main__":
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data")
    with tempfile.TemporaryDirectory() as folder:
        write_weights(unfrozen_cases(views(data, Path(folder))))
