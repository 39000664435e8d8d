"""What the encoder reads of a mention and of an entity, in linking and in training alike."""


def query_text(mention: str, about: str) -> str:
    return f"[{mention}] {about}".strip()


def entity_text(title: str, kinds: str, definition: str) -> str:
    """A bare title stays bare, so that an entity gains only from what its fields say."""
    details = "; ".join(filter(None, (kinds, definition)))
    return f"{title}: {details}" if details else title
