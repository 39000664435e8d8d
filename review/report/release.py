"""Figures of OVEN's release. All are second-hand: quoted from summaries of the paper."""

ROWS = {"train": 4_958_569, "val": 129_490, "test": 729_259, "human": 24_867}
ENTITIES = 20_549
KNOWLEDGE_BASE = 6_063_945
KINDS = {
    "animal": 0.194,
    "plant": 0.160,
    "building": 0.138,
    "location": 0.058,
    "food": 0.041,
    "person": 0.040,
    "organization": 0.038,
    "others": 0.330,
}
WRONG_LINKS, NOT_VISIBLE = 0.084, 0.103  # found while making its human set
