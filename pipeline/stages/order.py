"""The stages behind each of the four transforms, in order."""

from oven.pipeline.plan import Plan
from oven.pipeline.runner.checkpoints import Stage
from oven.pipeline.stages import (
    candidates,
    class_photos,
    embed_photos,
    find_photos,
    find_relatives,
    finish,
    group_photos,
    hash_photos,
    human_set,
    link,
    partition,
    read,
    screen,
    shortlist,
    survey,
    write_shards,
)


def reading(plan: Plan) -> list[Stage]:
    stages = [Stage("Reading sources", "read", read.tasks)]
    if plan.config.images != "skip":
        stages.append(Stage("Finding photos", "find photos", find_photos.tasks))
    return stages


def linking(plan: Plan) -> list[Stage]:
    return [
        Stage("Gathering labels", "gather mentions", link.gather_tasks),
        Stage("Linking", "link", link.tasks),
    ]


def splitting(plan: Plan) -> list[Stage]:
    stages = [
        Stage("Preparing rows", "mark photos", screen.tasks),
        Stage("Preparing rows", "find shared marks", screen.bucket_tasks),
        Stage("Preparing rows", "survey", survey.tasks),
        Stage("Preparing rows", "find relatives", find_relatives.tasks),
        Stage("Preparing rows", "number rows", candidates.tasks),
        Stage("Preparing rows", "compare ids", candidates.id_tasks),
    ]
    if plan.config.images != "skip":
        stages += [
            *shortlist.TRIAL.stages("Choosing photos"),
            Stage("Choosing photos", "shortlist", shortlist.tasks),
            Stage("Choosing photos", "draw class photos", class_photos.drawing_tasks),
            Stage("Choosing photos", "list unhashed photos", hash_photos.listing_tasks),
            Stage("Hashing photos", "hash photos", hash_photos.tasks),
            Stage("Splitting", "keep class photos", class_photos.keeping_tasks),
        ]
    stages.append(Stage("Splitting", "group photos", group_photos.tasks))
    return stages + group_photos.FINAL.stages("Splitting")


def writing(plan: Plan) -> list[Stage]:
    stages = [Stage("Sorting rows", "partition", partition.tasks)]
    if plan.config.images == "embed":
        stages.append(Stage("Copying photos", "copy photos", embed_photos.tasks))
    stages.append(Stage("Writing shards", "write shards", write_shards.tasks))
    if plan.config.human_review:
        stages.append(Stage("Making the human set", "human set", human_set.tasks))
    return stages + finish.stages("Verifying")


def every(plan: Plan) -> list[Stage]:
    return [*reading(plan), *linking(plan), *splitting(plan), *writing(plan)]
