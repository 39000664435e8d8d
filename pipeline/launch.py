"""A build from start to end: check, run, verify, publish."""

import json
import os
from collections.abc import Sequence

from oven.dataset import Build, open_build, verify
from oven.dataset.checks import file_faults
from oven.pipeline import finish
from oven.pipeline.plan import Plan
from oven.pipeline.preflight import checked_plan
from oven.pipeline.progress import Steps
from oven.pipeline.running import quiet_beam, run_on_beam
from oven.pipeline.stages.order import STAGES
from oven.pipeline.tasks import run_folder
from oven.schemas import output
from oven.schemas.config import Config, UserPath, parse_config, resolve_path, worker_count
from oven.schemas.errors import CheckFailed, InputError
from oven.storage import files
from oven.storage.inputs import read_bytes, read_text
from oven.storage.publishing import OutputFolder


def load_config(path: UserPath) -> Config:
    resolved = resolve_path(path)
    return parse_config(read_text(resolved), resolved)


def build(
    config: UserPath | Config,
    out: UserPath,
    *,
    work: UserPath | None = None,
    workers: int | None = None,
    beam_args: Sequence[str] = (),
    progress: bool = False,
) -> Build:
    """Build the dataset that a config describes into the folder `out`.

    `work` keeps intermediate files for the next build, and is `out` + '.work' by default.
    """
    config = config if isinstance(config, Config) else load_config(config)
    workers = worker_count(workers)
    if beam_args:
        with quiet_beam():
            from oven.pipeline.beam import pipeline_options

            pipeline_options(beam_args)
    steps = Steps(progress)
    with OutputFolder(resolve_path(out), own_files) as folder:
        work_path = resolve_path(work) if work else f"{folder.path}.work"
        if f"{files.real_path(work_path)}/".startswith(f"{folder.path}/"):
            raise InputError(f"{work_path} lies inside the output. Choose another --work.")
        plan = checked_plan(config, work_path, folder.scratch, steps)
        if _is_current(plan, folder.path):
            folder.discard_scratch()
            return open_build(folder.path)
        _prepare_scratch(plan)
        runner = run_on_beam(plan, STAGES, beam_args, workers, steps)
        with steps.step("Verifying"):
            finish.write_manifest(plan)
            faults = verify(plan.staged).faults
        if faults:
            folder.discard_scratch()
            listed = "".join(f"\n  {fault.message}" for fault in faults)
            raise CheckFailed(f"The build failed its own check, so nothing was published:{listed}")
        finish.write_run(plan, plan.staged, runner=runner, workers=workers, seconds=steps.seconds)
        folder.publish(plan.staged)
    return open_build(folder.path)


def own_files(folder: str) -> list[str]:
    return [output.MANIFEST, output.RUN, *open_build(folder).manifest.outputs]


def _is_current(plan: Plan, folder: str) -> bool:
    """Whether the folder already holds this very build, undamaged."""
    try:
        run = json.loads(read_bytes(f"{folder}/{output.RUN}"))
        return run["fingerprint"] == plan.key and not any(file_faults(open_build(folder)))
    except (InputError, ValueError, KeyError, TypeError):
        return False


def _prepare_scratch(plan: Plan) -> None:
    """Keep what an interrupted run of this build has done, and nothing of any other."""
    if not files.is_folder(plan.staged):
        files.remove(plan.scratch_root)
        os.makedirs(plan.staged)
    files.remove(run_folder(plan))
