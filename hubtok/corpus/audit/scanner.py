"""Run every check on rows and gather the findings. A speech build does that on a sample, and says so in a line."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import regex

from hubtok.corpus.audit import spelling
from hubtok.corpus.audit.findings import AuditFinding, Hit, Problem, Row
from hubtok.corpus.audit.spelling import GREEK_FOR_LATIN, INVISIBLE, ScriptCheck, SpellingCheck
from hubtok.corpus.cleaning.rules import CONTROLS, Cleaning, chained
from hubtok.corpus.cleaning.steps import EVENT
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.stats import CorpusStats
from hubtok.languages import language_of
from hubtok.secrets import looks_private

DIGIT = regex.compile(r"\p{Nd}")
_WORD_BREAK = regex.compile(r"[\t\n\r\ud800-\udbff]")  # a surrogate stands for one of the recipe's own tags
_DROPPED_BY_COLLAPSING = "".join(regex.findall(CONTROLS, "".join(map(chr, range(0xA0))) + "\ufeff"))
_MOST_REMEMBERED_WORDS = 200_000
_LONGEST_REMEMBERED_WORD = 40
_SHOWN_CHARACTERS = 200  # of a row
_STRETCH_CHARACTERS = 10_000
_SHORT_RULE = 3  # characters, which give nothing away
_REST_OF_LETTER = regex.compile(r"[\p{M}\u200c\u200d]{0,100}")

_SAMPLE_CHARACTERS = 200_000  # for all languages together
_NOWHERE = Row("", 0, "")


class Expected(NamedTuple):
    """What a recipe says is meant to be in its text."""

    kept: str = ""  # characters that it asks an id for
    has_spaced_units: bool = False  # its words are phonemes, which have digits and mix scripts


def _excerpt(text: str, hit: Hit) -> str:
    """A row, or if it is long, the part of it around the hit. Nothing, if a key or an e-mail address is in sight."""
    if len(text) <= _SHOWN_CHARACTERS:
        return "" if looks_private(text) else text
    word_start = max(text.find(hit.word), 0)
    place = max(text.find(hit.characters[0], word_start), word_start)
    start = max(place - _SHOWN_CHARACTERS // 4, 0)
    end = start + _SHOWN_CHARACTERS
    if looks_private(text[max(start - _SHOWN_CHARACTERS, 0) : end + _SHOWN_CHARACTERS]):
        return ""
    lead = "…" if start else ""
    tail = "…" if end < len(text) else ""
    return lead + text[start:end] + tail


def _without_secrets(hit: Hit) -> Hit:
    """The hit, less any tag or rule that would spell out a key, an e-mail address or a part of one."""
    if hit.problem is Problem.TAGS and looks_private(hit.characters[0]):
        return hit._replace(characters=(), fixes=())
    if hit.fixes and looks_private(hit.word):
        return hit._replace(fixes=tuple(fix for fix in hit.fixes if fix.is_pattern or len(fix.old) <= _SHORT_RULE))
    return hit


def _stretches(text: str) -> Iterator[str]:
    """A row in stretches of bounded length, with a blank for each word break. Only a longer word is split inside."""
    start = 0
    while start < len(text):
        end = start + _STRETCH_CHARACTERS
        stretch = _WORD_BREAK.sub(" ", text[start:end])
        if end < len(text):
            if after_last_blank := stretch.rfind(" ") + 1:
                stretch = stretch[:after_last_blank]
            else:
                stretch += _REST_OF_LETTER.match(text, end)[0]
        yield stretch
        start += len(stretch)


class Scanner:
    """The findings in text that has one language and one set of cleaning rules."""

    def __init__(self, cleaning: Cleaning, language: str | None, expected: Expected, most_rows: int) -> None:
        """Start with no findings. Each will keep its first `most_rows` rows."""
        self._language = language
        self._expected = expected
        self._most_rows = most_rows
        self._allowed = expected.kept
        self._keeps_digits = cleaning.rules.numbers == "keep"
        if cleaning.rules.whitespace == "collapse":
            self._allowed += _DROPPED_BY_COLLAPSING
        base_language = language_of(language).base if language else None
        self._scripts = ScriptCheck()
        self._spellings = SpellingCheck(base_language, cleaning.rules.punctuation == "strip")
        self._seen: set[str] = set()
        self._hits_by_word: dict[str, list[Hit]] = {}
        self._findings: dict[tuple[Problem, str], AuditFinding] = {}

    def learn(self, counts: dict[str, int]) -> None:
        """Take note of the character counts of rows that are about to be scanned."""
        self._seen.update(counts)
        self._scripts.learn(counts)

    def _word_hits(self, word: str) -> list[Hit]:
        """Check one word. Each check sees it as the fixes of the earlier ones would leave it."""
        hits: list[Hit] = []
        word = spelling.without_mojibake(word, hits)
        word = spelling.without_invisibles(word, self._allowed, hits)
        if hits:
            self._seen.update(word)
        if self._expected.has_spaced_units:
            return [hit for hit in hits if hit.problem is not Problem.LONE_MARKS]
        digits = tuple(digit for digit in DIGIT.findall(word) if digit not in self._allowed)
        if digits and self._keeps_digits:
            hits.append(Hit(Problem.DIGITS, digits))
        script_hits = list(self._scripts.hits(word))
        for hit in script_hits:
            if hit.problem is Problem.MIXED_SCRIPTS and hit.fixes:
                word = word.replace(hit.fixes[0].old, hit.fixes[0].new)
        return [*hits, *script_hits, *self._spellings.hits(word)]

    def _row_hits(self, text: str) -> Iterator[Hit]:
        """The hits of a row's tags, and then those of its words."""
        if spelling.TAG.search(text):
            for tag in spelling.TAG.finditer(text):
                yield spelling.tag_hit(tag[0])
            text = spelling.TAG.sub(lambda tag: "" if tag[0].startswith("\x1b") else " ", text)
        for stretch in _stretches(text):
            if len(self._hits_by_word) > _MOST_REMEMBERED_WORDS:
                self._hits_by_word.clear()
            for word in stretch.split(" "):
                word_hits = self._hits_by_word.get(word)
                if word_hits is None:
                    word_hits = [hit._replace(word=word) for hit in self._word_hits(word)]
                    if len(word) <= _LONGEST_REMEMBERED_WORD:
                        self._hits_by_word[word] = word_hits
                if word_hits:
                    yield from word_hits

    def scan(self, text: str, row: Row) -> None:
        """Check a row. `text` is what `replace` and `remove` leave of it, since new rules would act on that."""
        self.note(self._row_hits(text), row)

    def note(self, hits: Iterable[Hit], row: Row) -> None:
        counted = set()
        for hit in hits:
            key = (hit.problem, hit.subject)
            if key not in self._findings:
                self._findings[key] = AuditFinding(hit.problem, hit.subject, self._language)
            finding = self._findings[key]
            finding.add(_without_secrets(hit))
            if key not in counted:
                counted.add(key)
                finding.count += 1
                if len(finding.rows) < self._most_rows:
                    finding.rows.append(row._replace(text=_excerpt(row.text, hit)))

    def findings(self) -> list[AuditFinding]:
        """The findings that stand now that all the text has been seen. Call it once."""
        spellings = [finding for finding in self._findings.values() if finding.problem is Problem.SPELLINGS]
        standing = list(self._spellings.judged(spellings, self._seen, self._scripts.main_script))
        for finding in self._findings.values():
            if finding.problem is Problem.SPELLINGS:
                continue
            if finding.problem is Problem.LOOK_ALIKES and self._scripts.has_words_in_script_of(finding.subject):
                continue
            if finding.subject == GREEK_FOR_LATIN and not self._scripts.spells_with_greek():
                continue
            if finding.problem is Problem.TAGS:  # what is a word elsewhere in the text may be speech in brackets too
                words = {word.lower().strip(".,;:!?") for word in self._hits_by_word}
                finding.fixes = {
                    fix for fix in finding.fixes if EVENT.fullmatch(fix.old) or fix.old[1:-1].lower() not in words
                }
            if finding.problem is Problem.MIXED_SCRIPTS:
                finding.fixes = self._scripts.shortest(finding.fixes)
            standing.append(finding)
        return standing


def _first(rows: list[str], characters: int) -> Iterator[str]:
    for row in rows:
        if characters <= 0:
            return
        yield row[:characters]
        characters -= len(row)


def audit_notice(
    corpus: Corpus, stats: CorpusStats, counts: dict[str, int], dropped: Collection[str], expected: Expected
) -> str | None:
    """One line that names `hubtok audit` and what it would find, or None. No text is read again.

    `counts` are those of the training text's characters, and `dropped` is what gets no id. Single characters
    are judged from the counts, and words from the start of the sample, so a rare odd word may go unnoticed.
    """
    problems = set()
    if set(dropped) - {" "}:
        problems.add(Problem.UNKNOWN)

    samples: dict[str | None, list[str]] = {key: part.sample.rows for key, part in stats.by_language().items()}
    samples = samples or {None: stats.sample.rows}
    telling = [char for char in counts if DIGIT.match(char) or INVISIBLE.match(char) or char == "\ufffd"]
    if len(samples) == 1:
        telling += [char for char in counts if spelling.shape_of(char.lower())]
    cleaning = corpus.cleaning.all().first
    hide_tags = chained(cleaning.hiding())
    for language, rows in samples.items():
        scanner = Scanner(cleaning, language, expected, most_rows=0)
        texts = [*_first(rows, _SAMPLE_CHARACTERS // len(samples)), " ".join(telling)]
        scanner.learn(Counter("".join(texts)))
        for text in texts:
            scanner.scan(hide_tags(text), _NOWHERE)
        problems.update(finding.problem for finding in scanner.findings())
    if not problems:
        return None
    named = ", ".join(problem.value for problem in Problem if problem in problems)
    return f"The text has {named}. `hubtok audit {corpus.cleaning.recipe.file}` lists the rows."
