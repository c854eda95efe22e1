"""Recognise and compare stored CTC tokenizers, whoever made them."""

from hubtok.artifact.consumer import Consumer, Description
from hubtok.artifact.delimiter import as_meant
from hubtok.artifact.store import TOKENIZER_CONFIG, TOKENIZER_JSON, Store
from hubtok.comparison import tokenizers
from hubtok.comparison.difference import Difference
from hubtok.comparison.ids import vocab_changes
from hubtok.comparison.settings import record_changes
from hubtok.comparison.stored import Stored
from hubtok.display import token_text
from hubtok.errors import listing, plural
from hubtok.kinds.ctc.extractor import extractor_settings
from hubtok.kinds.ctc.layout import VOCAB_JSON, language_vocabularies

_EXTRACTOR = "the feature extractor's"


def _holds(store: Store) -> bool:
    """A vocab.json is a CTC vocabulary if the config says so, or if no subword tokenizer's file goes with it."""
    if VOCAB_JSON not in store.names:
        return False
    class_name = str(store.json(TOKENIZER_CONFIG).get("tokenizer_class"))
    return "Wav2Vec2" in class_name or store.names.isdisjoint({"merges.txt", TOKENIZER_JSON})


def _extractor_difference(old: Store, new: Store) -> Difference:
    """A repo that had no feature extractor loses nothing by getting one."""
    before = extractor_settings(old)
    after = extractor_settings(new)
    if before is None or after is None:
        return Difference()
    return Difference(tuple(record_changes(_EXTRACTOR, before, after)))


def _language_difference(old: Store, new: Store) -> Difference:
    """Compare each language of a nested vocab.json. Loading the tokenizer shows only the default one."""
    before = language_vocabularies(old)
    after = language_vocabularies(new)
    breaks = []
    notices = []
    gone = sorted(before.keys() - after.keys())
    if gone:
        breaks.append(f"vocab.json had a vocabulary for each language, and these are gone: {listing(gone)}")
    for language in sorted(before.keys() & after.keys()):
        changes = list(vocab_changes(before[language], after[language]))
        added = sorted(after[language].keys() - before[language].keys())
        if added:
            changes.append(f"{plural(len(added), 'token')} came in: {listing(map(token_text, added))}")
        breaks += [f"in {language}, {change}" for change in changes]
    new_languages = sorted(after.keys() - before.keys())
    if new_languages:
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


def _diff(old: Store, new: Store, consumer: Consumer) -> Difference | None:
    """Compare the tokenizers, every language of them, and the feature extractors."""
    extractor = _extractor_difference(old, new)
    if not old.has_tokenizer:  # a pretrained model has a feature extractor, and no vocabulary yet
        return extractor if extractor_settings(old) else None
    old = as_meant(old)
    new = as_meant(new)
    languages = _language_difference(old, new)
    was_default = old.json(TOKENIZER_CONFIG).get("target_lang")
    is_default = new.json(TOKENIZER_CONFIG).get("target_lang")
    if was_default and is_default and was_default != is_default:
        change = f"the default target_lang was {was_default}, and is {is_default}, the language of the first source"
        return Difference.combined([Difference((change,)), languages, extractor])
    tokens = tokenizers.tokenizer_difference(old, new, consumer)
    difference = Difference.combined([tokens, languages, extractor])
    if not difference.grew:
        return difference
    return _with_growth(difference, consumer.load(old).description, consumer.load(new).description)


def _departures(built: Store, among_others: Store, consumer: Consumer) -> list[str]:
    found = tokenizers.departures(consumer.load(built), consumer.load(among_others))
    wanted = extractor_settings(built) or {}
    actual = extractor_settings(among_others) or {}
    return found + record_changes(_EXTRACTOR, wanted, {key: actual.get(key) for key in wanted})


STORED = Stored(_holds, _diff, _departures)
