"""Boxes round the objects in a photo, from DETR."""

import functools
import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from oven.schemas.errors import InputError
from oven.schemas.hashing import Hashes, fingerprint
from oven.storage.inputs import read_text
from oven.vision.pretrained import DEVICE, Pretrained
from oven.vision.progress import Progress
from oven.vision.vectors import Places, Vectors, cached_vectors

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
# A quarter of DETR's usual pixels. It loses small objects, which no question points to.
_SIZE = {"shortest_edge": 384, "longest_edge": 640}


class Proposals(NamedTuple):
    """What the detector proposes for one photo, however unlikely."""

    boxes: NDArray[np.float32]  # x0, y0, x1, y1, as fractions of the photo
    scores: NDArray[np.float32]  # the probability of the label
    labels: NDArray[np.str_]


class Detections(NamedTuple):
    vectors: Vectors
    labels: NDArray[np.str_]

    def at(self, place: int) -> Proposals:
        table = self.vectors.take(np.array([place])).reshape(-1, 6)
        return Proposals(table[:, :4], table[:, 4], self.labels[table[:, 5].astype(int)])


class Detector(Pretrained):
    mend = "Name a DETR model, or its folder, with safetensors weights."

    def detect(
        self, keys: Hashes, read: Callable[[int], Image.Image], progress: Progress
    ) -> Detections:
        """Equal keys stand for equal pixels. `read` gives the photo at a place in `keys`."""

        def compute(new: Places) -> Iterator[NDArray[np.float32]]:
            # One at a time, since padding a batch to one shape would change the boxes.
            title = f"Finding objects in {len(new):,} photos on {DEVICE}"
            for place in progress.over(title, new.tolist()):
                yield self._propose(read(place)).reshape(1, -1).cpu().numpy()

        vectors = cached_vectors(f"{fingerprint(self.key, _SIZE)}-boxes", keys, compute)
        names = self._settings["id2label"]
        return Detections(vectors, np.array([names[str(n)] for n in range(len(names))]))

    @functools.cached_property
    def _settings(self) -> Any:
        return json.loads(read_text(f"{self.folder}/config.json"))

    @functools.cached_property
    def model(self) -> Any:
        import transformers

        options = {}
        if "backbone_config" not in self._settings:
            # It was saved with timm's ResNet-50, and timm needs torchvision.
            backbone = transformers.ResNetConfig(out_features=["stage4"])
            options = {"backbone_config": backbone, "key_mapping": _names_without_timm()}
        model, info = self._load(
            "DetrForObjectDetection", use_safetensors=True, output_loading_info=True, **options
        )
        if info["missing_keys"]:
            raise InputError(f"The model {self.name} lacks weights for this task. {self.mend}")
        return model.to(DEVICE)

    @torch.no_grad()
    def _propose(self, photo: Image.Image) -> Any:
        inputs = self.processor(images=[photo], size=_SIZE, return_tensors="pt")
        found = self.model(**inputs.to(DEVICE))
        scores, labels = found.logits[0].softmax(1)[:, :-1].max(1, keepdim=True)  # last: no object
        centres, sizes = found.pred_boxes[0].chunk(2, 1)
        return torch.cat([centres - sizes / 2, centres + sizes / 2, scores, labels], 1)


def _names_without_timm() -> dict[str, str]:
    """The weights of a ResNet, from timm's names to those of `transformers`."""
    names = {
        r"model\.conv1": "model.embedder.embedder.convolution",
        r"model\.bn1": "model.embedder.embedder.normalization",
        r"downsample\.0": "shortcut.convolution",
        r"downsample\.1": "shortcut.normalization",
    }
    for n in range(4):
        names[rf"layer{n + 1}\."] = f"encoder.stages.{n}.layers."
    for n in range(3):
        names[rf"conv{n + 1}\."] = f"layer.{n}.convolution."
        names[rf"bn{n + 1}\."] = f"layer.{n}.normalization."
    return names
