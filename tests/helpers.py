import hashlib
import io
import json
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import xlsxwriter

from oven.cli.main import main
from oven.schemas.config import SourceSettings
from oven.sources import create_source
from oven.sources.reading import read_part


def oven(*args):
    return main([str(arg) for arg in args])


def adapter(name, path, **settings):
    values = {k: str(v) if isinstance(v, Path) else v for k, v in settings.items()}
    return create_source(name, SourceSettings(path=str(path), **values))


def records(name, path, **settings):
    source = adapter(name, path, **settings)
    return pl.concat(read_part(source, part) for part in source.parts()).sort("source_id", "slot")


def write_config(folder, sources, top="", name="test.toml", linking=""):
    """A config beside a copy of the demo's inputs."""
    tables = "".join(f'\n[sources.{source}]\npath = "{source}"\n' for source in sources)
    (folder / name).write_text(
        f'kb = "entities.csv"\n{top}\n[linking]\nencoder = "none"\n{linking}\n{tables}'
    )
    return folder / name


def checksums(folder):
    paths = (p for p in Path(folder).rglob("*") if p.is_file() and p.name != "run.json")
    return {str(p.relative_to(folder)): hashlib.sha256(p.read_bytes()).hexdigest() for p in paths}


def edit_json(path, change):
    value = json.loads(path.read_text())
    change(value)
    path.write_text(json.dumps(value))


def pack(archive, root, *names):
    """Move files and folders under `root` into an archive."""
    paths = [p for name in names for p in (root / name, *(root / name).rglob("*")) if p.is_file()]
    write_archive(archive, {p.relative_to(root).as_posix(): p.read_bytes() for p in paths})
    for name in names:
        shutil.rmtree(root / name) if (root / name).is_dir() else (root / name).unlink()


def write_archive(archive, members):
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
            for name, data in members.items():
                file.writestr(name, data)
        return
    with tarfile.open(archive, "w" if archive.suffix == ".tar" else "w:gz") as file:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            file.addfile(info, io.BytesIO(data))


def write_workbook(path, **sheets):
    options = {"strings_to_formulas": False, "default_date_format": "yyyy-mm-dd"}
    with xlsxwriter.Workbook(path, options) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)


def write_encoder(folder):
    """A bag of words in which 'heron' and 'bird' mean the same."""
    from onnx import TensorProto, helper, numpy_helper, save

    folder.mkdir(exist_ok=True)
    vocabulary = {"[UNK]": 0, "crane": 1, "heron": 2, "bird": 3, "machine": 4}
    vectors = np.float32([[0.01, 0, 0], [1, 0, 0], [0, 2, 0], [0, 2, 0], [0, 0, 2]])
    graph = helper.make_graph(
        [helper.make_node("Gather", ["vectors", "input_ids"], ["tokens"])],
        "bag",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, None])],
        [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, [1, None, 3])],
        [numpy_helper.from_array(vectors, "vectors")],
    )
    opsets = [helper.make_opsetid("", 17)]
    save(helper.make_model(graph, opset_imports=opsets, ir_version=8), folder / "model.onnx")
    tokenizer = {
        "version": "1.0",
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder
