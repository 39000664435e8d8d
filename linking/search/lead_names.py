"""The names that the lead of a Wikipedia article gives to its own subject.

Each phrase that announces names, such as 'also known as', becomes one mark. The lists that stand
in the subject of the first sentence, or after a mark that refers to it, are then split into names.
"""

import polars as pl


def _any(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


_B = r"(?-u:\b)"  # Unicode's word boundary would take the regex engine off its fast path
_KNOWN_AS, _HAS_NAME, _NAMES_ARE = _MARKS = "\x01", "\x02", "\x03"
_MARK = f"[{''.join(_MARKS)}]"
_CUT = "\x04"  # where a lead was cut short, perhaps inside a name
_GLUE = "\xa0"  # a space at which nothing is split

_ADVERB = _any(
    "also often sometimes better best more most less otherwise simply just now still once even "
    "(?:common|former|previous|popular|local|colloquial|various|general|usual|occasional|wide|rare"
    "|frequent|collective|informal|official|alternative|alternate|historical|traditional|typical"
    "|mere|original|scientifical|botanical|commercial|professional|loose|vernacular|precise"
    "|incorrect|erroneous|ambiguous|confusing|mistaken|native)ly"
)
_ADVERBS = f"(?:{_ADVERB} )*"
_PLACE = r"(?:the )?(?:[a-z]+ern |parts of )?[A-Z][^ ,;()]*(?: [A-Z][^ ,;()]*)*"
_WHERE = rf"(?:in|throughout) {_PLACE}(?:(?:,|,? and|,? or) {_PLACE})*"
_NAMES = (
    "(?:(?i-u:common|vernacular|English|other|older|alternat[a-z]+|local|popular|colloquial"
    "|regional|trade|language|used) )+names?"
)
_INCLUDING = "(?:,? including|,? such as| of)?"
_CUES = {
    _HAS_NAME: (
        rf"{_B}(?:(?:[Kk]nown|referred to|go(?:es|ing))(?: {_ADVERB}| {_WHERE})* (?:by|under|with) "
        rf"(?:[a-z]+ ){{0,4}}(?:{_NAMES}|names?)|(?:with|has|have) (?:[a-z]+ ){{0,3}}{_NAMES}"
        rf"|given the (?:{_NAMES}|names?))(?: {_WHERE})?{_INCLUDING}{_B}:?"
    ),
    _KNOWN_AS: (
        rf"{_B}(?:(?:(?:[Kk]nown|referred to)(?: {_ADVERB}| {_WHERE}| in(?: [a-z]+){{1,3}}?)*,? as"
        rf"|called|spel(?:led|t)|(?:nick|also |commonly )named|termed|abbreviated(?: as| to)?"
        rf"|shortened to|also written){_B}|a\.?k\.?a{_B}\.?|syn\.|synonyms?:|English:)"
        rf"(?: {_ADVERB}{_B})*:?"
    ),
    _NAMES_ARE: (
        rf"{_B}{_NAMES}(?: (?:for|of) (?:it|them|th(?:e|is|ese)(?: [a-z]+){{1,2}}?))?(?: used)?"
        rf"(?: {_WHERE})?(?:,? {_ADVERBS}(?:includ(?:es?|ing)|are|is|such as|being){_B}:?|:)"
    ),
}
_ABBREVIATION = rf"{_B}([A-Z]|St|Mt|Dr|Mrs?|Jr|syn|subsp|ssp|var|spp?|lit|pl|cf|esp|ca?|a\.k\.a)\. "
_ASIDE = r" ?\((?:[^()]|\([^()]*\))*\)"
_VERB = f" {_any('is are was were refers comprises? forms? constitutes? includes belongs?')} "

_TAXON = rf"species|{_B}gen(?:us|era){_B}|aceae|idae|perennial|flowering plant"
_BINOMIAL_TITLE = r"^[A-Z][a-z]+ (?:× )?[a-z]+(?:a|us|um|is|i|ae|ens|ans|x|oides)$"
_SCIENTIFIC = r"[A-Z][a-z]+ (?:× ?)?[a-z]{3,}(?: (?:(?:subsp|ssp|var)\.\s)?[a-z]{3,})?"
_FAMILY = "(?:idae|aceae)"
_ONLY_SPECIES = r"(?:single|only|sole|one)(?: [a-z]+)? species(?: [a-z]+){0,3}[,:]? "
_RANK = "(?:sub|super|infra)?" + _any("species genus family order tribe class clade phylum")
_ORGANISM = _any(
    "species subspecies plants? trees? shrubs? herb grass vine palm fern orchid fungus mushroom "
    "birds? fish snakes? lizard frog moth butterfly beetle spider insect snail animal"
)

# No name holds these words, so a list ends at the first.
_CLAUSE_WORD = _any(
    "is are was were be been has have had can may it its they their them he she his her [Tt]his "
    "these those that which who whose where when while whereas because although though but however "
    "not due owing since after before from for with by to at as amongst among within between into "
    "than like such some several many various other others both either depending referring meaning "
    r"including especially particularly respectively etc\.? named found known along belonging only "
    r"born died literally hence there if today (?:native|endemic)\s(?:to|in) one\sof in\sthe"
)
# An item with one of these is a remark, and so is what follows it.
_REMARK = (
    "^(?:in|on|of|It|There|These|According|similar|well|Latin)(?: |$)|(?:^| )"
    + _any("species genus names? synonyms? pronounced pronunciation plural singular latter former")
    + "(?: |$)|(?:described|published|belongs|knowns)$"
)
_NAME = r"^[\p{L}ʻ][\p{L}\p{M}\d'’ʻ.–-]+(?:\s[\p{L}\d×][\p{L}\p{M}\d'’ʻ.–-]*){0,5}$"
_COLOUR = _any("black white red yellow green blue grey gray brown purple pink golden scarlet")
_ADJECTIVE = _any(
    f"{_COLOUR} common great greater lesser little small large giant dwarf wild true false [Uu]pper"
    " [Ll]ower [a-z-]*[a-df-z]ed [A-Za-z]+(?:(?:th|st)ern|i[cn]al|-) French"
    " [A-Z][a-z]+(?:ian|can|ean|ese|ish|tic)"
)

_text, _title, _before, _after = map(pl.col, ("text", "title", "before", "after"))
_is_taxon, _is_above_species = pl.col("is_taxon"), pl.col("is_above_species")


def names_in_leads(titles: pl.Series, leads: pl.Series) -> pl.DataFrame:
    """Each `name` with its lead's `row`, and whether it comes `later` than the lead's subject.

    The title itself is left out, with or without its qualifier.
    """
    title = _title.str.replace(r" \(.*", "")
    articles = pl.DataFrame({"title": titles, "text": leads}).with_row_index("row").drop_nulls()
    articles = articles.filter(~_title.str.contains("^(?:Lists?|Index|Outline|Timeline) of "))
    sentences = _sentences(articles.lazy().with_columns(title)).collect().lazy()
    first = sentences.filter("is_first")
    later = [_in_predicate(first), _in_sentences(sentences), _of_only_species(sentences)]
    lists = pl.concat(
        [_in_subject(first).with_columns(later=False), pl.concat(later).with_columns(later=True)]
    )
    name = pl.col("name").str.to_lowercase()
    return (
        _split(lists)
        .filter(name != _title.str.to_lowercase())
        .filter(~(pl.col("later") & name.str.contains(f"{_FAMILY}$")))
        .unique(["row", "name"], keep="first", maintain_order=True)
        .sort("row", maintain_order=True)
        .select("row", "name", "later")
        .collect()
    )


def _sentences(articles: pl.LazyFrame) -> pl.LazyFrame:
    """The first sentence of each lead, and those of the others that may hold names."""
    marked = (
        (_text + _CUT)
        .str.replace_all(r"\[\d+\]|: \d+| \(\)", "")  # what footnotes and sounds leave behind
        .str.replace_all(_ABBREVIATION, f"${{1}}.{_GLUE}")
        .str.replace_all(rf'\.["”]?(?:\s*{_CUT}| +|\n)', "\n")
        .str.replace_all(" ?— ?| – ", ", ")
    )
    for mark, cue in _CUES.items():
        marked = marked.str.replace_all(cue, mark)
    is_binomial = _title.str.contains(_BINOMIAL_TITLE)
    rank = _text.str.extract(f" (?:is|are) [^.]*?{_B}{_RANK}", 0).fill_null("species")
    return (
        articles.with_columns(
            is_taxon=_text.str.contains(_TAXON) | is_binomial,
            is_above_species=~rank.str.ends_with("species") & ~is_binomial,
            text=marked.str.split("\n"),
        )
        .with_columns(_is_above_species & _is_taxon)
        .explode("text")
        .with_columns(is_first=pl.col("row").is_first_distinct())
        .filter(pl.col("is_first") | _text.str.contains(f"{_MARK}|{_ONLY_SPECIES}"))
    )


def _in_subject(first: pl.LazyFrame) -> pl.LazyFrame:
    """As in 'The mallard or wild duck (Anas platyrhynchos), also known as the greenhead, is'."""
    members = "(?:(?:the )?(?:members|species) of which|whose (?:members|species)|which) (?:is|are)"
    subjects = first.with_columns(
        _text.str.replace(rf",? {members} {_ADVERBS}{_MARK}", f", {_KNOWN_AS}")
        .str.extract(rf"^(?:[^()]|{_ASIDE})*?{_VERB}", 0)
        .str.replace(f"{_VERB}$", "")
        .str.replace(r"^In [^,]+(?:, [a-z ]+,? and [a-z ]+)?, ", "")
        .str.replace(f"^The (?:[a-z]+ )?{_RANK} ([A-Z])", "$1")
        .str.replace(rf"(, |\()(?:{_NAMES}|scientific name:?) ", f"${{1}}{_KNOWN_AS} ")
    ).filter(_text.str.len_bytes() < 400)

    opening = _before.str.extract("^[^,]*", 0)
    # A comma alone gives no name, since 'Paris, Texas, is a city' does not call it Texas.
    is_list = _before.str.contains("^[^,]+(?:, [a-z][^,]*)*,? or |^[^,]+, officially ")
    # 'Agriculture is' may open 'Agriculture in Ghana'.
    is_topic = _title.str.contains(
        " (?:in|of|at|on|and) "
    ) & _title.str.to_lowercase().str.contains(
        opening.str.replace("^(?:The|An?) ", "").str.to_lowercase(), literal=True
    )
    unmarked = (
        pl.when(_is_taxon)
        .then(_before.str.replace(", an? .*", ""))
        .when(is_list)
        .then(_before)
        .when(~is_topic & ~opening.str.contains(f" {_CLAUSE_WORD} "))
        .then(opening.str.replace_all(" and ", f"{_GLUE}and{_GLUE}"))
    )
    parts = _around_mark(subjects)
    return pl.concat([_lists(parts, unmarked), _lists(parts, _after), _in_asides(subjects)])


def _in_asides(subjects: pl.LazyFrame) -> pl.LazyFrame:
    """In the first parentheses, which may also hold dates, authors, places and translations."""
    aside = _text.str.extract(_ASIDE, 0).str.strip_chars_start().str.slice(1).str.head(-1)
    asides = (
        subjects.filter(_text.str.contains("(", literal=True))
        .with_columns(aside.str.split(";"), is_early=~_text.str.contains(rf"^[^(]*{_MARK}"))
        .explode("text")
        .with_columns(_text.str.replace_all(_ASIDE, "").str.strip_chars(" ,"))
    )
    is_scientific = _text.str.contains(f"^{_SCIENTIFIC}$")
    is_announced = _text.str.contains(rf"^(?:{_ADVERBS}(?:or |{_MARK})|also [a-z])")
    is_acronym = _text.str.contains("^[A-Z]{2,6}$") & (_text.str.head(1) == _title.str.head(1))
    is_citation = _text.str.contains(r"\d|^[A-Z][^ ]*(?: (?:&|and|[A-Z][^ ]*))*$")
    is_vernacular = _is_taxon & ~(is_citation & _title.str.contains(_BINOMIAL_TITLE))
    is_plain = pl.col("is_early") & (is_acronym | is_vernacular)
    return _lists(asides.filter(is_scientific | is_announced | is_plain), _text)


def _in_predicate(first: pl.LazyFrame) -> pl.LazyFrame:
    """As in 'Viola arvensis is a species of violet known by the common name field pansy'."""
    predicates = first.filter(_is_taxon, _text.str.contains(_MARK)).with_columns(
        _text.str.replace_all(_ASIDE, "").str.extract(f"{_VERB}.*", 0)
    )
    is_of_another = _before.str.contains(
        " (?:that|which|whose|where|with|on|by|caus[a-z]+|produc[a-z]+|includ[a-z]+|contain[a-z]+"
        f"|group|one of|member|among|its|their) |{_FAMILY}, the "
    ) & ~_before.str.contains(f" (?:that|which) (?:is |are )?{_ADVERBS}$")
    # After 'a species in the family Conidae', a plural is the name of the family.
    first_name = _after.str.extract("^.*?(?:,| or | and |$)", 0)
    is_of_parent = (
        ~_is_above_species & first_name.str.contains("[^sui]s(?:,| or | and |$)")
        | ~_title.str.contains(_FAMILY) & first_name.str.contains(" family")
    ) & _before.str.contains(_RANK.replace("species|", ""))
    is_own = (pl.col("mark") == _HAS_NAME) & ~_before.str.contains(" (?:on|by|whose|its|caus.+) ")
    is_own |= (pl.col("mark") == _KNOWN_AS) & ~is_of_another & ~is_of_parent
    return _lists(_around_mark(predicates).filter(is_own), _after)


def _in_sentences(sentences: pl.LazyFrame) -> pl.LazyFrame:
    """As in 'It is also called...' and 'Common names include...'."""
    opener = _any("In As Although Though Despite Because Due [A-Z][a-z]+ly")
    start = (
        _before.str.replace(f"^{opener}(?: .*)?, (it|they) |^In {_PLACE} (it) ", "$1$2 ")
        .str.replace(f"^In {_PLACE}, ", "")
        .str.to_lowercase()
        .str.replace("^(?:the|this|these|an?) ", "")
    )
    title = _title.str.to_lowercase()
    shortened = title.str.replace(r"^(.)[a-z]+ ", f"${{1}}.{_GLUE}")
    members = f"(?:members|{_ORGANISM})"
    of_group = f"^(?:{members} (?:of|in) th(?:e|is) {_RANK}|its {members}|members|{_RANK}) "
    # What follows the sentence's subject, or null if that is not the article's.
    rest = (
        pl.when(_is_above_species & start.str.contains(of_group))
        .then(start.str.replace(of_group, " "))
        .when(start.str.starts_with(title))
        .then(start.str.strip_prefix(title).str.strip_prefix("s"))
        .when(start.str.starts_with(shortened))
        .then(start.str.strip_prefix(shortened))
        .when(_is_taxon & start.str.contains(f"^{_ORGANISM},? "))
        .then(start.str.replace("^[a-z]+", ""))
        .when(start.str.contains(f"^{_ADVERBS}$"))
        .then(" " + start)
        .otherwise(start.str.extract("^(?:it|they|he|she)( .*)"))
    )
    copula = "(?:is|are|was|(?:has|have) (?:also )?been|(?:may|can) (?:also )?be)"
    is_called = rest.str.contains(
        f"^(?:,| .*,? (?:and|but)(?: it| they)?| .*[,;] (?:where )?it)? {_ADVERBS}(?:{copula} )?"
        f"(?:{_ADVERB} |and |or )*$"
    ) & ~rest.str.contains(" (?:that|which|whose) ")
    determiner = _any("its their the an? another some additional one further many several among")
    are_its_names = _before.str.contains("^(?:Its )?$") | _is_taxon & _before.str.contains(
        f"(?:^|[,;] (?:and )?)(?i-u:{determiner} |{_ADVERB} |widely )*$"
    )
    # Neither 'She is known as a poet' nor 'The common name is derived from...' gives one.
    is_remark = _after.str.contains(
        f"^ {_ADVERBS}(?:[a-z]+(?:ed|en|ous|ar) (?:from|to|for|by|on|with|in|as|after) |\\S*Latin )"
    ) | _after.str.contains('^ "?an? ') & ~_before.str.contains("(?:also|sometimes) $")
    marked = _around_mark(sentences.filter(_text.str.contains(_MARK)))
    is_own = pl.when(pl.col("mark") == _NAMES_ARE).then(are_its_names).otherwise(is_called)
    in_subject = pl.col("is_first") & ~_before.str.contains(_VERB)
    names = _after.str.replace(", an? .*", "")
    return _lists(marked.filter(is_own, ~is_remark, ~in_subject), names)


def _of_only_species(sentences: pl.LazyFrame) -> pl.LazyFrame:
    """A genus of one species shares its article with it."""
    species = (
        _text.str.replace_all(_ASIDE, "")
        .str.extract(f"{_ONLY_SPECIES}({_SCIENTIFIC}(?:,.*|$))")
        .str.replace(f",? (?:which )?is {_ADVERBS}({_MARK})", ", $1")
        .str.extract(f"^[^,]*(?:, (?:the |{_ADVERBS}{_MARK}).*)?", 0)
    )
    genera = sentences.filter(_is_above_species, _text.str.contains(_ONLY_SPECIES))
    return _lists(genera.filter(species.str.starts_with(_title + " ")), species)


def _around_mark(sentences: pl.LazyFrame) -> pl.LazyFrame:
    """Adds the first `mark` outside parentheses, and the text `before` and `after` it."""
    return (
        sentences.with_columns(_text.str.replace_all(_ASIDE, ""))
        .with_columns(before=_text.str.replace(f"{_MARK}.*", ""))
        .with_columns(after=_text.str.strip_prefix(_before))
        .with_columns(mark=_after.str.head(1), after=_after.str.slice(1))
    )


def _lists(sentences: pl.LazyFrame, text: pl.Expr) -> pl.LazyFrame:
    return sentences.select("row", "title", text=text).filter(_text != "")


def _split(lists: pl.LazyFrame) -> pl.LazyFrame:
    """A row for each `name` of each list, up to the first item that is no name."""
    name, number = pl.col("name"), pl.col("list")
    joined = _GLUE.join(["${1}", "${2}", "${3}"])
    items = (
        _text.str.replace_all('["“”]', "")
        .str.replace_all(rf" {_WHERE}(,|;| and | or | as |$)", "$1")
        .str.replace_all(
            rf" as well as |(?:,| and| or) {_ADVERBS}as |(?: is| are| whose)? ?{_ADVERBS}{_MARK}",
            ", ",
        )
        # A preposition between capitals is part of a name, as in 'Journey to the West'.
        .str.replace_all("([A-Z][a-z]+) (to|with|for|from|at|by|in) ((?:the )?[A-Z])", joined)
        .str.replace(rf"(?:^|[ ,;]){_CLAUSE_WORD}(?:[ ,].*|$)", "")
        .str.replace_all(f"({_COLOUR}) (and) ({_COLOUR} )", joined)
        .str.replace_all("([A-Z][a-z]+) (and) ([A-Z][a-z]+(?:,|$| of ))", joined)
        .str.replace_all(r" (?:and/or|and|or)(?: |$)|[;/]", ",")
        .str.split(",")
    )
    trimmed = (
        name.str.strip_chars()
        .str.replace(rf"^(?:(?:{_ADVERB}|and|or)(?: |$))*(?:(?:[Tt]he|[Aa]n?)(?: |$))?", "")
        .str.replace("^['‘](.*)['’]$", "$1")
    )
    is_name = name.str.contains(_NAME) & ~name.str.contains(_REMARK)
    # 'The spotted or common cuscus' has two names, and 'spotted' is neither.
    is_partial = name.str.contains(f"^{_ADJECTIVE}$")
    noun = pl.when(~is_partial).then(name.str.replace(f"^{_ADJECTIVE} ", "")).backward_fill()
    has_noun = pl.when(~is_partial).then(number).backward_fill() == number
    whole = pl.when(~is_partial).then(name).when(has_noun).then(name + " " + noun)
    return (
        lists.with_row_index("list")
        .select("row", "title", "later", "list", name=items)
        .explode("name")
        .with_columns(trimmed)
        .filter(name != "")
        .filter(pl.when(~is_name).then(number).forward_fill().ne_missing(number))
        .with_columns(name=whole.str.replace_all(f"-? |{_GLUE}", " "))
    )
