"""Putting what the launcher has built or downloaded where every worker can reach it."""

import dataclasses

from oven.linking.kb.store import INFO, read_info
from oven.linking.ranker.encoder import find_encoder
from oven.pipeline.plan import Plan
from oven.storage import files
from oven.storage.cache import code_version
from oven.storage.mirrors import upload_once


def with_shared_linker(plan: Plan) -> Plan:
    """With a remote work folder, the index and the encoder go there."""
    if not files.is_remote(plan.work):
        return plan
    kb, settings = plan.linking.kb_folder, plan.config.linking
    if not files.is_remote(kb):
        info = read_info(kb)
        folder = plan.folder("kb", info.model_dump(), code_version("linking"))
        kb = upload_once(folder, {name: f"{kb}/{name}" for name in (*info.sizes, INFO)})
    if settings.encoder != "none" and not files.is_remote(settings.encoder):
        found = find_encoder(settings.encoder)
        sources = {"model.onnx": found.model, "tokenizer.json": found.tokenizer}
        encoder = upload_once(plan.folder("encoder", found.fingerprint), sources)
        settings = settings.model_copy(update={"encoder": encoder})
    return dataclasses.replace(
        plan,
        config=plan.config.model_copy(update={"linking": settings}),
        linking=dataclasses.replace(plan.linking, kb_folder=kb),
    )
