"""The stages of a build, in order."""

from oven.pipeline.stages import link, locate, read, split, write
from oven.pipeline.tasks import Stage

STAGES = (
    Stage("Reading sources", read.tasks),
    Stage("Finding photos", locate.tasks),
    Stage("Gathering labels", link.gather_tasks),
    Stage("Linking", link.tasks),
    Stage("Splitting", split.tasks),
    Stage("Sorting rows", write.sort_tasks),
    Stage("Writing shards", write.tasks),
)
