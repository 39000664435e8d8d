"""The Beam wiring. An element is a task, never a row, and stages meet in files.

Only Create, ParDo and GroupByKey are used, because some runners have nothing else.
"""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions, StandardOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.transforms.environments import SubprocessSDKEnvironment

from oven.pipeline.tasks import Job, Stage, pending_tasks, reporting_failure, run_task
from oven.schemas.errors import InputError

LOCAL_RUNNER = "FnApiRunner"


def pipeline_options(beam_args: Sequence[str]) -> PipelineOptions:
    """Beam drops an option that it does not know, so a typo is caught here."""
    options = PipelineOptions(list(beam_args))
    known = options.get_all_options()
    unknown = set(options.get_all_options(retain_unknown_options=True)) - set(known)
    if unknown or (beam_args and not beam_args[0].startswith("-")):
        typed = f"--{min(unknown)}" if unknown else beam_args[0]
        raise InputError(f"{typed} is not an option of this command or of Beam. See --help.")
    standard = options.view_as(StandardOptions)
    standard.runner = standard.runner or LOCAL_RUNNER
    try:
        beam.runners.create_runner(standard.runner)
    except (ValueError, ImportError) as error:
        raise InputError(f"--runner {standard.runner}: {error}") from None
    return options


def runner_name(options: PipelineOptions) -> str:
    return str(options.view_as(StandardOptions).runner)


def run_stages(plan: Job, stages: Sequence[Stage], options: PipelineOptions, workers: int) -> None:
    runner = None
    if runner_name(options) == LOCAL_RUNNER and workers > 1:
        runner = FnApiRunner(SubprocessSDKEnvironment.from_command_string(_worker_command()))
        options.view_as(DirectOptions).direct_num_workers = workers
    with beam.Pipeline(runner, options) as pipeline:
        ended = pipeline | beam.Create([None])
        for stage in stages:
            ended = (
                ended
                | f"{stage.title}: list" >> beam.FlatMap(_list_tasks, plan, stage)
                | f"{stage.title}: spread" >> beam.GroupByKey()
                | f"{stage.title}: run" >> beam.Map(_run_tasks, plan)
                | f"{stage.title}: wait" >> beam.GroupByKey()
            )


# Beam checks annotations at run time, and cannot check a protocol such as Job.
def _list_tasks(_: Any, plan: Any, stage: Stage) -> Iterator[tuple[int, Any]]:
    tasks = reporting_failure(plan, pending_tasks, stage)
    # A stage with nothing to do still sends one element, which starts the next stage.
    yield from enumerate(tasks or [None])


def _run_tasks(keyed: tuple[int, Iterable[Any]], plan: Any) -> tuple[int, int]:
    for task in filter(None, keyed[1]):
        reporting_failure(plan, run_task, task)
    return 0, 0


def _worker_command() -> str:
    # -P keeps the user's own files, in the current folder, off the workers' import path.
    command = [sys.executable, "-P", "-m", "oven.pipeline.worker"]
    return subprocess.list2cmdline(command) if os.name == "nt" else f"exec {shlex.join(command)}"
