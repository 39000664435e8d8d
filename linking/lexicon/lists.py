"""Reading the lists in data/."""

import configparser
import functools
from pathlib import Path


@functools.cache
def data_file(name: str) -> configparser.ConfigParser:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string((Path(__file__).parent / "data" / f"{name}.txt").read_text("utf-8"))
    return parser


def word_lists(file: str, section: str) -> dict[str, list[str]]:
    entries = data_file(file)[section].items()
    return {name: [word.replace("_", " ") for word in words.split()] for name, words in entries}


WORDS = {name: frozenset(words) for name, words in word_lists("words", "words").items()}
