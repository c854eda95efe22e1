"""The line by which a speech build says that an audit would have findings."""

from collections import Counter
from collections.abc import Collection, Iterator

from hubtok.audit.debris import INVISIBLE
from hubtok.audit.findings import Problem, Row
from hubtok.audit.scanner import DIGIT, Expected, Scanner
from hubtok.audit.spellings import PAIRED_LETTERS
from hubtok.cleaning.rules import chained
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.survey import Survey

_SAMPLE_CHARACTERS = 200_000  # for all languages together
_NOWHERE = Row("", 0, "")


def _first(rows: list[str], characters: int) -> Iterator[str]:
    """The first rows, up to so many characters."""
    for row in rows:
        if characters <= 0:
            return
        yield row[:characters]
        characters -= len(row)


def audit_notice(
    corpus: Corpus, survey: Survey, counts: dict[str, int], dropped: Collection[str], expected: Expected
) -> str | None:
    """One line that names `hubtok audit` and what it would find, or None. No text is read again.

    `counts` are those of the training text's characters, and `dropped` is what gets no id. Single characters
    are judged from the counts, and words from the start of the sample, so a rare odd word may go unnoticed.
    """
    problems = set()
    if set(dropped) - {" "}:
        problems.add(Problem.UNKNOWN)

    samples: dict[str | None, list[str]] = {key: part.sample.rows for key, part in survey.by_language().items()}
    samples = samples or {None: survey.sample.rows}
    telling = [char for char in counts if DIGIT.match(char) or INVISIBLE.match(char) or char == "\ufffd"]
    if len(samples) == 1:
        telling += [char for char in counts if char in PAIRED_LETTERS]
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
