"""The dataset card, whose header lets `datasets.load_dataset` read the build."""

import re

from oven.dataset.human import error_rates
from oven.schemas.output import HUMAN_SPLITS, IMAGE_MAP, SIDES, TRACKS, Manifest

_INTRO = """\
# An OVEN-style dataset

Each row asks a question about a photo, and its answer is a Wikipedia entity. The task is that of
OVEN (Hu et al., ICCV 2023). This is a rebuild by oven-pipeline with automatic links, not a copy of
the release. {comparability}

    from datasets import load_dataset
    rows = load_dataset("path/to/this/folder", "{track}")

No entity of an `_unseen` split is in train, by its id, by its title or as a known kind of it. Every
entity of a `_seen` split is in train, and no photo is on two sides. `oven verify` checks this.
Photos and annotations keep their sources' licences, most of which allow only non-commercial
research.
"""
_CLASS_LINKS = """\
Rows whose `link_method` is `class_link` take their entity from a table of Wikipedia titles that
ships with oven-pipeline. Those tables are model-labelled, and no person has checked them."""
_AUDIT = """\
A model has looked at the photos, and `audit.parquet` has its verdicts. They chose or confirmed the
entity of rows whose `link_method` is `audit`. Its flags on single rows have removed none."""
_FILES = """\
## Files

- `data/`: the rows. `source_id`, `answer` and `image_uri` reveal the answer; hide them from models.
- `rejected/`: every other record, with its reason.
- `links.parquet`: each distinct label or answer, and its link.
- `photos.parquet`: each photo's identity and group.
- `class_photos.parquet`, in a build with photos: a few of each class, from any side.
- `relatives.parquet`: which labels are kinds of other labels.
- `manifest.json`: settings, counts and checksums. `run.json`: where and how it was built.
"""


def render_card(manifest: Manifest) -> str:
    header, tracks = [], []
    for track in TRACKS:
        sides = [s for s in SIDES if any(n.startswith(f"{track}_{s}") for n in manifest.splits)]
        if sides:
            tracks.append(track)
            header += [f"- config_name: {track}", "  data_files:"]
            header += [
                f"  - {{split: {side}, path: data/{track}_{side}-*.parquet}}" for side in sides
            ]
    if any(name in manifest.splits for name in HUMAN_SPLITS):
        header += ["- config_name: human", "  data_files:"]
        header += ["  - {split: test, path: data/human-*.parquet}"]
    intro = _INTRO.format(track=tracks[0], comparability=_comparability(manifest))
    lines = ["---", "configs:", *header, "---", "", intro]
    if manifest.settings["images"] == "skip":
        lines += ["It was built from annotations alone: no photo was opened or compared.", ""]
    if "class_links" in manifest.linking_inputs:
        lines += [_CLASS_LINKS, ""]
    if "audit" in manifest.linking_inputs:
        lines += [_AUDIT, ""]
    if manifest.human:
        lines += [error_rates(manifest.human), ""]
    lines += ["## Splits", "", "| data_split | Rows | Entities |", "| --- | ---: | ---: |"]
    lines += [f"| {name} | {s.rows:,} | {s.entities:,} |" for name, s in manifest.splits.items()]
    lines += ["", "## Sources", "", "| Source | Track | Read | Written | Rejected |"]
    lines += ["| --- | --- | ---: | ---: | ---: |"]
    lines += [
        f"| {name} | {s.track} | {s.read:,} | {s.written:,} | {s.rejected:,} |"
        for name, s in manifest.sources.items()
    ]
    if manifest.notes:
        lines += ["", "## Notes on the inputs", ""]
        lines += [f"- {_as_text(note)}" for note in manifest.notes]
    return "\n".join([*lines, "", _FILES])


def _as_text(note: str) -> str:
    """A note may quote a user's file names, which must not turn into markup."""
    return re.sub(r"[\\`*\[\]<>&]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(note.split()))


def _comparability(manifest: Manifest) -> str:
    official = ", ".join(name for name in manifest.pinned_to if ".jsonl" in name)
    if not official:
        return "It is not comparable with the release."
    status = f"Entities keep the status that they have in {official}."
    if IMAGE_MAP not in manifest.pinned_to:
        return (
            f"{status} But without {IMAGE_MAP} its train rows may hold official val and test "
            "photos, so it is not comparable with the release."
        )
    if unmatched := [name for name, count in manifest.official_photos.items() if not count]:
        return (
            f"{status} But none of those files' photos was found in {', '.join(unmatched)}, whose "
            "train rows may hold official ones, so it is not comparable with the release."
        )
    found = ", ".join(f"{name} {count:,}" for name, count in manifest.official_photos.items())
    return (
        f"{status} Those files' val and test photos are out of train (photos matched: {found}), "
        "so a model trained here may be scored on them."
    )
