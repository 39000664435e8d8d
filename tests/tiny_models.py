"""Models of one narrow layer, with seeded weights, whose words are letters. They need PyTorch."""

import string

import torch
import transformers

_KINDS = {"CLIP": "CLIPModel", "Blip": "BlipForQuestionAnswering", "Siglip": "SiglipModel"}


def write_models(folder):
    """Writes the folders CLIP, Blip and Siglip, and returns the one that holds them."""
    letters = string.ascii_lowercase
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    tokenizer = transformers.BertTokenizer({word: n for n, word in enumerate(words)})
    narrow = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    text = narrow | {
        "vocab_size": len(words),
        "bos_token_id": 2,
        "eos_token_id": 3,
        "sep_token_id": 3,
    }
    parts = {
        "text_config": text | {"pad_token_id": 0, "initializer_range": 1.0},
        "vision_config": narrow | {"image_size": 32, "patch_size": 16, "initializer_range": 1.0},
        "projection_dim": 16,
    }
    size = {"height": 32, "width": 32}
    torch.manual_seed(0)
    for name, kind in _KINDS.items():
        config = getattr(transformers, f"{name}Config")(**parts)
        getattr(transformers, kind)(config).save_pretrained(folder / name)
        pictures = getattr(transformers, f"{name}ImageProcessorPil")(size=size, crop_size=size)
        getattr(transformers, f"{name}Processor")(pictures, tokenizer).save_pretrained(
            folder / name
        )
    return folder
