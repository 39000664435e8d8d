"""Why a record is rejected."""

from enum import StrEnum


class Reason(StrEnum):
    # Reading
    MALFORMED = "malformed"
    NOT_A_PHOTO = "not_a_photo"
    UNKNOWN_CLASS = "unknown_class"
    UNKNOWN_PHOTO = "unknown_photo"
    CLASS_NOT_LISTED = "class_not_listed"
    NO_ANSWER = "no_answer"
    NO_AGREEMENT = "no_agreement"
    TOO_LONG = "too_long"
    # Photos
    MISSING_IMAGE = "missing_image"
    UNDECODABLE_IMAGE = "undecodable_image"
    IMAGE_TOO_LARGE = "image_too_large"
    # Linking
    BLOCKED = "blocked"
    DROPPED = "dropped"
    DOUBTED_BY_AUDIT = "doubted_by_audit"
    UNKNOWN_ENTITY = "unknown_entity"
    NO_ARTICLE = "no_article"
    ARTICLE_NOT_IN_KB = "article_not_in_kb"
    AMBIGUOUS_TITLE = "ambiguous_title"
    NO_MATCH = "no_match"
    LOW_CONFIDENCE = "low_confidence"
    ONLY_BROADER = "only_broader"
    # Answers that are not entities
    YES_NO = "yes_no"
    NUMBER = "number"
    COLOUR = "colour"
    TIME = "time"
    POSITION = "position"
    ACTION = "action"
    EXPLANATION = "explanation"
    DESCRIPTION = "description"
    SEVERAL_THINGS = "several_things"
    WRITTEN_TEXT = "written_text"
    OUTSIDE_KNOWLEDGE = "outside_knowledge"
    # Splitting
    ANSWER_IN_QUESTION = "answer_in_question"
    DUPLICATE = "duplicate"
    CONFLICTING_ID = "conflicting_id"
    UNSEEN_IN_TRAIN = "unseen_in_train"
    UNSEEN_SIDE_CONFLICT = "unseen_side_conflict"
    OVER_CAP = "over_cap"
    SEEN_WITHOUT_TRAIN = "seen_without_train"
    PIN_CONFLICT = "pin_conflict"
    RELATIVE_IN_TRAIN = "relative_in_train"
    SEVERAL_ANSWERS = "several_answers"
