"""Stop at text that a speech vocabulary would spell wrongly: tags, phonemes, the delimiter, or a changed case.

A message gives the file and the line of a row, and never quotes it: a log may be public where the corpus is not.
"""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import regex

from hubtok.corpus.cleaning.rules import chained
from hubtok.corpus.cleaning.steps import BRACKETS, EVENT, ROUND, bracket_pattern
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.source import PinnedSource
from hubtok.corpus.stats import CorpusStats, SourceStats
from hubtok.errors import InputError, listing, plural
from hubtok.kinds.speech.characters import CharCounts
from hubtok.kinds.speech.recipe import SpeechOptions
from hubtok.progress import Reporter
from hubtok.records import JsonObject
from hubtok.secrets import looks_private

_BRACKETED = regex.compile("|".join(map(bracket_pattern, BRACKETS)))
_NUMBER = regex.compile(r"\d+(?:[.,]\d+)?(?=.$)")
_LABEL = regex.compile(r"./?[\p{L}\p{M}_%+-]{1,20}/?.")  # one word, with no digit
_LONGEST_PHONEME = 10  # characters; shorter units may have an @, which is X-SAMPA's schwa
_MOST_PHONEMES = 1000

# Text in brackets is in many rows if it is in this share of them, or if one tag is common whatever the share.
_MANY_SHARE = 0.005
_COMMON_TAG = 20
_COMMON_SHARE = 0.0001
_ROUND_SHARE = 0.02  # prose has round brackets too, so one word in them must be this common to count as a tag
_ROW_BYTES = 200  # a document counts as rows of this size
_SEARCHED_BYTES = 16 << 20  # that are read again for a warning's line, or for the spellings of tags
_MOST_NAMED = 20

# The symbols of CMUdict and TIMIT, with Kaldi's silences and marks of position.
_ARPABET = regex.compile(
    r"(?i)(?:A[AEHOWXY]|AXR|E[HLMNRY]|ENG|I[HXY]|O[WY]|U[HWX]|[CDHJSTZ]H|[DN]X|HV|NG|[BDGKPT]CL|[BDFGKLMNPQRSTVWYZ]"
    r"|SIL|SPN?|PAU|EPI|H#)[012]?(?:_[BEIS])?"
)
_LETTER = regex.compile(r"[\p{Lu}\p{Ll}\p{Lo}]")
_PHONETIC_LETTER = regex.compile(r"[\p{Latin}βθχ]")
_IPA_LETTER = regex.compile(r"[\p{Block=IPA_Extensions}ːˈˌ]")
_SNIFFED_WORDS = 5000


class _Row(NamedTuple):
    place: str  # its file and its line
    text: str


def _rows(corpus: Corpus, source: PinnedSource, clean: Callable[[str], str]) -> Iterator[_Row]:
    for batch in corpus.located(source):
        for data, line in zip(batch.rows.strings(), batch.lines, strict=True):
            for offset, text in enumerate(data.decode().split("\n") if batch.is_verbatim else [data.decode()]):
                yield _Row(f"{batch.part.file.name}:{line + offset}", clean(text))


def _leading(rows: Iterable[_Row]) -> Iterator[_Row]:
    size = 0
    for row in rows:
        yield row
        size += len(row.text.encode(errors="ignore"))
        if size > _SEARCHED_BYTES:
            return


def _first_place(corpus: Corpus, stats: CorpusStats, unit: str, spaced: bool = False) -> str:
    """The file and the line of the first cleaned row that holds a counted character, tag or unit."""
    for source, found in zip(corpus.sources.train, stats.sources, strict=True):
        char_counts = CharCounts.of([found], spaced)
        if unit in char_counts.counts or unit in char_counts.tags:
            cleaning = corpus.cleaning.of(source.source)
            clean = chained(cleaning.before_collapsing(timed=True) + cleaning.collapsing())
            return next((row.place for row in _rows(corpus, source, clean) if unit in row.text), source.source.label)
    return "the training text"


def delimiter_error(corpus: Corpus, stats: CorpusStats, delimiter: str, count: int) -> InputError:
    """The error for text in which the word delimiter is a character like any other."""
    return InputError(
        f"The text holds the word delimiter {delimiter} {plural(count, 'time')}, first in "
        f"{_first_place(corpus, stats, delimiter)}. Replace it with what it stands for, as in "
        f'`clean.replace: {{{json.dumps(delimiter, ensure_ascii=False)}: "."}}`.',
        fix={"clean": {"replace": {delimiter: " "}}},
    )


def check_special_tokens(
    corpus: Corpus, stats: CorpusStats, char_counts: CharCounts, specials: list[str], spaced: bool
) -> None:
    """Refuse text that would encode as the blank, or as another token that cannot be a label."""
    for special in specials:
        for unit in char_counts.counts if spaced else char_counts.tags:
            if special in unit:
                patterns = [*corpus.cleaning.recipe.clean.remove, *(regex.escape(name) for name in specials)]
                raise InputError(
                    f"The text in {_first_place(corpus, stats, unit, spaced)} would encode as the special token "
                    f"{special}. To take such names out, set {_removal([], patterns)}.",
                    fix={"clean": {"remove": patterns}},
                )


def check_spaced_units(corpus: Corpus, stats: CorpusStats, char_counts: CharCounts, options: SpeechOptions) -> None:
    """Refuse spaced units that are no phonemes. Each would be a token, or be listed on the card."""
    for unit in char_counts.counts:
        if len(unit) > _LONGEST_PHONEME and looks_private(unit) and corpus.cleaning.recipe.secrets != "keep":
            raise InputError(
                f"A unit in {_first_place(corpus, stats, unit, spaced=True)} is shaped like a key or an e-mail "
                "address, and would be published. Fix that row, or set `secrets: remove`; "
                "or `secrets: keep` if it is text."
            )
    if options.cutoff_percent is None and len(char_counts.counts) > _MOST_PHONEMES:
        raise InputError(
            f"The text has {len(char_counts.counts):,} different units between its spaces, so they may be words. For a "
            "vocabulary of letters, remove `options.units`. To give each unit an id, set `options.cutoff_percent: 0`."
        )


def check_not_phonemes(stats: CorpusStats, advice: str, fix: JsonObject | None = None) -> None:
    """Refuse text that looks like spaced phonemes, in the whole or in any one source."""
    samples = {"The text": stats.sample} | {label: part.sample for label, part in stats.by_label().items()}
    for name, sample in samples.items():
        if looks_like_phonemes(sample.rows):
            raise InputError(
                f"{name} looks like phonemes with spaces between them, which would be spelled in letters. {advice}",
                fix=fix,
            )


def _check_turkish_case(corpus: Corpus, stats: CorpusStats) -> Iterator[str]:
    """Refuse to upper-case Turkish by other rules, which make i and ı one letter. Lower-casing gets a warning."""
    for source in stats.sources:
        case = corpus.cleaning.of(source.source).rules.case
        if case == "keep" or source.language or corpus.cleaning.recipe.card.language:
            continue
        char_counts = CharCounts.of([source])
        if char_counts.counts.get("Ğ" if case == "upper" else "ğ", 0) * 1000 < max(char_counts.total, 3000):
            continue
        advice = "Give the source its `language`, as in `language: tr`."
        if case == "upper":
            raise InputError(
                f"{source.source.label} looks like Turkish or Azerbaijani, in which `clean.case: upper` must make i "
                f"into İ and ı into I. {advice}"
            )
        yield f"{source.source.label} looks like Turkish or Azerbaijani, and each capital I became i, not ı. {advice}"


def _shape(tag: str) -> str:
    """What the spellings of one tag share: `(Pause 0.52)` and `(pause 1.1)` have the same."""
    return str(_NUMBER.sub(lambda number: "0" if number[0].isdecimal() else "0.0", tag.upper().lower()))


def _tag_shapes(source: SourceStats, rows: int, settled: Collection[str]) -> Counter[str]:
    """How often each tag occurs in a source, by its shape. `settled` has the brackets that are known to be text."""
    shapes = Counter[str]()
    for tag, count in (source.markup or CharCounts.of([source]).tags).items():
        if tag[0] in BRACKETS and tag[0] not in settled:
            shapes[_shape(tag)] += count

    def is_tag(shape: str, count: int) -> bool:
        if shape[0] not in ROUND or EVENT.fullmatch(shape):
            return True
        return count >= max(3, _ROUND_SHARE * rows) and shape[1:-1] != "0"  # a whole number is a year, or a list's

    return Counter({shape: count for shape, count in shapes.items() if is_tag(shape, count)})


def _tags_in(row: _Row, shapes: Collection[str]) -> list[str]:
    return [tag for tag in _BRACKETED.findall(row.text, overlapped=True) if _shape(tag) in shapes]


def _are_many(shapes: Counter[str], rows: int) -> bool:
    commonest = max(shapes.values())
    is_common = commonest >= max(_COMMON_TAG, _COMMON_SHARE * rows)
    return is_common or (shapes.total() >= _MANY_SHARE * rows and (commonest > 1 or len(shapes) > 2))


def _may_be_named(tag: str, count: int) -> bool:
    """Whether a tag is surely no part of what somebody said or wrote, such as a name or an address."""
    if looks_private(tag):
        return False
    is_pause = _shape(tag)[1:-1] == "0.0"
    return bool(EVENT.fullmatch(tag) or is_pause or (count > 1 and _LABEL.fullmatch(tag) and not tag.istitle()))


def _removal(present: Iterable[str], patterns: Iterable[str]) -> str:
    """`clean.remove` with more patterns, as a recipe writes it."""
    quoted = ("'" + pattern.replace("'", "''") + "'" for pattern in dict.fromkeys([*present, *patterns]))
    return f"`clean.remove: [{', '.join(quoted)}]`"


def _tag_removal(tag: str, is_named: bool) -> str:
    """A pattern for a tag: with any number in it if its brackets are round, and else with any text."""
    if tag[0] not in ROUND or not is_named:
        return bracket_pattern(tag[0])
    return r"[\d.,]+".join(regex.escape(part, literal_spaces=True) for part in _NUMBER.split(tag))


def _tag_advice(tags: Counter[str], declared: list[str], removed: Iterable[str]) -> str:
    """The keys that settle some tags. Only tags that may be named are written out."""
    named = [tag for tag, count in tags.most_common() if _may_be_named(tag, count)][:_MOST_NAMED]
    patterns = [_tag_removal(tag, _may_be_named(tag, count)) for tag, count in tags.most_common()]
    advice = [f"To take them out, set {_removal(removed, patterns)}."]
    if len(named) == len(tags) and not any(_NUMBER.search(tag) for tag in named):
        advice.append(
            f"To make each one token, set `options.tags: {json.dumps(declared + named, ensure_ascii=False)}`."
        )
    elif not all(_NUMBER.search(tag) for tag in tags):
        advice.append("To make a tag one token, list it in `options.tags`.")
    if not all(EVENT.fullmatch(tag) for tag in tags):
        brackets = {bracket: "" for tag in tags for bracket in (tag[0], tag[-1])}
        advice.append(f"If they are spoken words, add `clean.replace: {json.dumps(brackets, ensure_ascii=False)}`.")
    such_as = f"Among them: {listing(named, 6)}. " if named else ""
    return such_as + " ".join(advice)


def _tag_fix(tags: Counter[str], declared: list[str], removed: list[str]) -> JsonObject:
    """Keys that settle some of the tags and delete no speech: events become tokens, and others lose their brackets."""
    named = [tag for tag, count in tags.most_common() if _may_be_named(tag, count)][:_MOST_NAMED]
    if tokens := [tag for tag in named if not _NUMBER.search(tag) and " " not in tag]:
        return {"options": {"tags": declared + tokens}}
    if named:
        return {"clean": {"remove": list(dict.fromkeys([*removed, *(_tag_removal(tag, True) for tag in named)]))}}
    return {"clean": {"replace": {bracket: " " for tag in tags for bracket in (tag[0], tag[-1])}}}


def _check_tags(corpus: Corpus, stats: CorpusStats, options: SpeechOptions) -> Iterator[str]:
    """Refuse a source that has tags such as `[noise]` in many rows, and warn of one that has a few.

    A bracket that `keep` or `drop` names is a character like any other.
    """
    for source, found in zip(corpus.sources.train, stats.sources, strict=True):
        size = max(found.rows, found.bytes // _ROW_BYTES)
        shapes = _tag_shapes(found, size, options.keep + options.drop)
        if not shapes:
            continue
        are_many = _are_many(shapes, size)
        cleaning = corpus.cleaning.of(source.source)
        rows = _rows(corpus, source, chained(cleaning.hiding() + cleaning.normalising() + cleaning.editing(timed=True)))
        first = next((row for row in (rows if are_many else _leading(rows)) if _tags_in(row, shapes)), None)
        message = (
            f"The text holds {plural(shapes.total(), 'tag')} in brackets, which would be spelled in letters, first in "
            f"{first.place if first else source.source.label}. "
        )
        fix = None
        if first:
            tags = Counter(tag for row in chain([first], _leading(rows)) for tag in _tags_in(row, shapes))
            removed = corpus.cleaning.recipe.clean_section(source.source).remove
            message += _tag_advice(tags, options.tags, removed)
            fix = _tag_fix(tags, options.tags, removed)
            if source.source.clean:
                message += f" The `clean` of {source.source.label} overrides the recipe's, so set its keys there."
        else:
            message += "`hubtok audit` lists the rows. Take them out with `clean.remove`, or set `options.tags`."
        if are_many:
            raise InputError(message, fix=fix)
        yield message


def check_spelling(corpus: Corpus, stats: CorpusStats, options: SpeechOptions, reporter: Reporter) -> None:
    """Refuse, or warn of, tags and Turkish letters that would be spelled wrongly."""
    for warning in [*_check_tags(corpus, stats, options), *_check_turkish_case(corpus, stats)]:
        reporter.warn(warning)


def looks_like_phonemes(rows: list[str]) -> bool:
    """Whether the text's words are ARPAbet's symbols, or nearly all of one or two letters, as in spaced IPA.

    >>> looks_like_phonemes(["HH AH0 L OW1 W ER1 L D"]), looks_like_phonemes(["OH I AM SO UP TO IT"])
    (True, False)
    """
    words = [word for word in " ".join(rows[:_SNIFFED_WORDS]).split()[:_SNIFFED_WORDS] if _LETTER.search(word)]
    symbols = [word for word in words if _ARPABET.fullmatch(word)]
    if len(symbols) >= 0.9 * len(words) and len({word for word in symbols if len(word) > 1}) >= 3:
        return True

    text = "".join(words)
    fewest_words = 8 if _IPA_LETTER.search(text) else 100
    if len(words) < fewest_words or all(len(word) == 1 for word in words):
        return False
    lengths = Counter(len(_LETTER.findall(word)) for word in words)
    is_short = lengths[1] >= 0.5 * len(words) and lengths[1] + lengths[2] >= 0.9 * len(words)
    return is_short and len(_PHONETIC_LETTER.findall(text)) >= 0.9 * len(_LETTER.findall(text))
