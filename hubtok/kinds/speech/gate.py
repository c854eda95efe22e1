"""What the id gate compares in a CTC tokenizer: its ids in every language, and its feature extractor."""

from hubtok.artifact.store import TOKENIZER_CONFIG, Store
from hubtok.display import token_text
from hubtok.errors import listing, plural
from hubtok.tokenizer import compare
from hubtok.tokenizer.compare import Difference, record_changes, vocab_changes
from hubtok.tokenizer.consumer import Consumer, Description
from hubtok.tokenizer.ctc import extractor_settings, holds_ctc, language_vocabularies, with_explicit_delimiter
from hubtok.tokenizer.stored import Stored

_EXTRACTOR = "the feature extractor's"


def _extractor_difference(old: Store, new: Store) -> Difference:
    """A repo that had no feature extractor loses nothing by getting one."""
    before, after = extractor_settings(old), extractor_settings(new)
    if before is None or after is None:
        return Difference()
    return Difference(tuple(record_changes(_EXTRACTOR, before, after)))


def _language_difference(old: Store, new: Store) -> Difference:
    """Compare each language of a nested vocab.json. Loading the tokenizer shows only the default one."""
    before, after = language_vocabularies(old), language_vocabularies(new)
    breaks, notices = [], []
    if gone := sorted(before.keys() - after.keys()):
        breaks.append(f"vocab.json had a vocabulary for each language, and these are gone: {listing(gone)}")
    for language in sorted(before.keys() & after.keys()):
        changes = list(vocab_changes(before[language], after[language]))
        if added := sorted(after[language].keys() - before[language].keys()):
            changes.append(f"{plural(len(added), 'token')} came in: {listing(map(token_text, added))}")
        breaks += [f"in {language}, {change}" for change in changes]
    if new_languages := sorted(after.keys() - before.keys()):
        notices.append(f"These languages are new: {listing(new_languages)}.")
    return Difference(tuple(breaks), tuple(notices))


def _with_growth(difference: Difference, before: Description, after: Description) -> Difference:
    """Say what the new tokens mean for a model. It survives them only if they follow every old id."""
    added = sorted(after.vocab.keys() - before.vocab.keys(), key=after.vocab.__getitem__)
    names = listing(map(token_text, added))
    at_the_end = after.vocab[added[0]] > max(before.vocab.values(), default=-1)
    if difference.breaks or not at_the_end:
        return difference._replace(breaks=(*difference.breaks, f"{plural(len(added), 'token')} came in: {names}"))
    notice = (
        f"The vocabulary grew at the end, by {names}. Every old id stands, but a model's CTC head must grow "
        f"from {before.size:,} to {after.size:,} outputs."
    )
    return difference._replace(notices=(*difference.notices, notice))


def _ctc_diff(old: Store, new: Store, consumer: Consumer) -> Difference | None:
    """Compare the tokenizers, every language of them, and the feature extractors."""
    extractor = _extractor_difference(old, new)
    if not old.has_tokenizer:  # a pretrained model has a feature extractor, and no vocabulary yet
        return extractor if extractor_settings(old) else None
    old, new = with_explicit_delimiter(old), with_explicit_delimiter(new)
    languages = _language_difference(old, new)
    was_default = old.json(TOKENIZER_CONFIG).get("target_lang")
    is_default = new.json(TOKENIZER_CONFIG).get("target_lang")
    if was_default and is_default and was_default != is_default:
        change = f"the default target_lang was {was_default}, and is {is_default}, the language of the first source"
        return Difference.combined([Difference((change,)), languages, extractor])
    tokens = compare.tokenizer_difference(old, new, consumer)
    difference = Difference.combined([tokens, languages, extractor])
    if not difference.grew:
        return difference
    return _with_growth(difference, consumer.load(old).description, consumer.load(new).description)


def _ctc_differences(built: Store, among_others: Store, consumer: Consumer) -> list[str]:
    found = compare.differences(consumer.load(built), consumer.load(among_others))
    wanted, actual = extractor_settings(built) or {}, extractor_settings(among_others) or {}
    return found + record_changes(_EXTRACTOR, wanted, {key: actual.get(key) for key in wanted})


STORED = Stored(holds_ctc, _ctc_diff, _ctc_differences)
