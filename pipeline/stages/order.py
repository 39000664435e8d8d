"""The stages of a build, in order."""

from oven.pipeline.stages import embed, human, inspect, link, locate, read, sort, split, write
from oven.pipeline.tasks import Stage

STAGES = (
    Stage("Reading sources", read.tasks),
    Stage("Finding photos", locate.tasks),
    Stage("Gathering labels", link.gather_tasks),
    Stage("Linking", link.tasks),
    Stage("Choosing photos", inspect.shortlist_tasks),
    Stage("Hashing photos", inspect.tasks),
    Stage("Splitting", split.tasks),
    Stage("Sorting rows", sort.tasks),
    Stage("Copying photos", embed.tasks),
    Stage("Writing shards", write.tasks),
    Stage("Making the human set", human.tasks),
)
