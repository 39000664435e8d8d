"""Writers of the five VQA formats. Like the real datasets, they share some photos."""

from collections import defaultdict
from typing import Any

from oven.schemas.hashing import fingerprint
from oven.sources.samples.sample import Sample

_SHARED_EVERY = 4
_OKVQA_COCO_IDS, _VISUAL7W_IDS, _FLICKR_IDS = 10**8, 2 * 10**8, 8 * 10**9


def _coco_id(number: int, own_range: int) -> int:
    """Every fourth photo is one of VQA v2's."""
    return number if number % _SHARED_EVERY == 0 else own_range + number


def _coco_picture(sample: Sample, name: str, coco_id: int | None) -> None:
    # No caption, since one photo may have several answers.
    sample.picture(name, "", f"coco {coco_id}" if coco_id else name)


def _coco_questions(sample: Sample, prefix: str, description: str, own_range: int) -> None:
    questions, annotations = defaultdict(list), defaultdict(list)
    for number, _, label, split in sample.photos("train2014", "val2014"):
        photo = _coco_id(number, own_range)
        ids = {"question_id": photo * 10 + 5, "image_id": photo}
        votes = [label.name] * 8 + ["not sure"] * 2
        answers = [
            {"answer": vote, "answer_confidence": "yes", "answer_id": place}
            | ({} if prefix else {"raw_answer": vote, "answer": vote.removesuffix("s")})
            for place, vote in enumerate(votes, 1)
        ]
        questions[split].append({**ids, "question": label.detail})
        annotations[split].append({**ids, "answer_type": "other", "answers": answers})
        _coco_picture(sample, f"{split}/COCO_{split}_{photo:012}.jpg", photo)
    for split in questions:
        header = {"info": {"description": description}, "data_subtype": split}
        sample.json(
            f"{prefix}OpenEnded_mscoco_{split}_questions.json",
            {**header, "questions": questions[split]},
        )
        sample.json(
            f"{prefix}mscoco_{split}_annotations.json",
            {**header, "annotations": annotations[split]},
        )


def vqa_v2(sample: Sample) -> None:
    _coco_questions(sample, "v2_", "A sample in the layout of v2.0 of the VQA dataset.", 0)


def okvqa(sample: Sample) -> None:
    _coco_questions(sample, "", "A sample in the layout of the OK-VQA dataset.", _OKVQA_COCO_IDS)


def _genome_photo(photo: int, number: int) -> dict[str, Any]:
    return {
        "image_id": photo,
        "url": f"https://example.org/VG_100K{'_2' * (number % 2)}/{photo}.jpg",
        "coco_id": number if number % _SHARED_EVERY == 0 else None,
        "flickr_id": _FLICKR_IDS + photo,
    }


def visual7w(sample: Sample) -> None:
    images, photos = [], []
    for number, _, label, split in sample.photos("train", "val", "test"):
        photo = _VISUAL7W_IDS + number
        pair = {"qa_id": number, "image_id": photo, "question": label.detail, "answer": label.name}
        pair |= {"type": "what", "multiple_choices": ["A cloud.", "A door.", "A stone."]}
        name = f"v7w_{photo}.jpg"
        images.append({"image_id": photo, "filename": name, "split": split, "qa_pairs": [pair]})
        photos.append(_genome_photo(photo, number))
        _coco_picture(sample, f"images/{name}", photos[-1]["coco_id"])
    sample.json("dataset_v7w_telling.json", {"images": images, "dataset": "visual7w"})
    sample.json("image_data.json", photos)


def visual_genome(sample: Sample) -> None:
    images, photos = [], []
    for number, _, label, _ in sample.photos("train"):
        pair = {"qa_id": number, "image_id": number, "question": label.detail, "answer": label.name}
        images.append({"id": number, "qas": [pair | {"q_objects": [], "a_objects": []}]})
        photos.append(_genome_photo(number, number))
        _coco_picture(sample, photos[-1]["url"].split("/", 3)[3], photos[-1]["coco_id"])
    sample.json("question_answers.json", images)
    sample.json("image_data.json", photos)


def textvqa(sample: Sample) -> None:
    rows = defaultdict(list)
    for number, _, label, split in sample.photos("train", "val"):
        photo = fingerprint("textvqa", number)[:16]
        rows[split].append(
            {
                "question_id": number,
                "image_id": photo,
                "question": label.detail,
                "answers": [label.name] * 9 + ["unanswerable"],
                "flickr_original_url": f"https://example.org/4/{number}_0a1b2c_o.jpg",
            }
        )
        sample.picture(f"train_images/{photo}.jpg", label.name)
    for split, data in rows.items():
        sample.json(f"TextVQA_0.5.1_{split}.json", {"dataset_type": split, "data": data})
