"""The ids and settings that a build starts from: the special tokens, or all that the base has."""

from collections.abc import Iterable

import regex
from fontTools.unicodedata import script

from hubtok.artifact.store import TOKENIZER_CONFIG, Store
from hubtok.corpus.cleaning.steps import reversible_letters
from hubtok.engine.arrays import PLANE_SIZE, characters
from hubtok.errors import InputError
from hubtok.kinds.speech.ctc import processor as processors
from hubtok.kinds.speech.ctc.processor import EVERY_LANGUAGE, OWN_REPO, CtcLayout, CtcPinned, Processor
from hubtok.kinds.speech.ctc.recipe import ROLES, CtcOptions, CtcRecipe, tag_problems
from hubtok.languages import language_of
from hubtok.records import JsonObject
from hubtok.stages.kind import Context
from hubtok.tokenizer import ctc
from hubtok.tokenizer.compare import record_changes, token_content
from hubtok.tokenizer.compare_cleaning import StoredRules
from hubtok.tokenizer.consumer import Description


def word_delimiter(options: CtcOptions, base: Store | None) -> str:
    """The token that will stand for the space. Spaced units have none."""
    if options.spaced:
        return ""
    if base is None:
        return options.word_delimiter
    return str(token_content(base.json(TOKENIZER_CONFIG).get("word_delimiter_token")) or "|")


def _case_of(base: Store, languages: list[str]) -> tuple[str, str]:
    """`upper` or `lower` if all the base's letters are, and else `keep`. Also a pattern for the letters that change.

    They are those of the base's own scripts, where the change can be undone. So ß and Georgian stay as they are.
    """
    nested = ctc.language_vocabularies(base)
    named = [nested[code] for code in languages if code in nested]
    vocabularies = named or [*nested.values()] or [base.json(ctc.VOCAB_JSON)]
    letters = "".join(token for vocab in vocabularies for token in vocab if len(token.swapcase()) == 1)
    is_upper = base.json(TOKENIZER_CONFIG).get("do_lower_case")  # which makes its tokenizer upper-case all text
    case = "upper" if is_upper or letters.isupper() else "lower" if letters.islower() else "keep"
    scripts = {script(letter) for letter in letters if letter.swapcase() != letter}
    own = (char for char in regex.findall(r"\p{Cased}", characters(0, 2 * PLANE_SIZE)) if script(char) in scripts)
    return case, reversible_letters("".join(own), case) if case != "keep" and scripts else ""


def in_base_case(recipe: CtcRecipe, base: Store, is_own_repo: bool) -> tuple[CtcRecipe, str]:
    """The recipe with the base's letter case if it sets none, and a pattern for the letters that then change.

    The case of a phoneme is part of its name.
    """
    if "case" in recipe.clean.model_fields_set or recipe.options.spaced:
        return recipe, ""
    # An earlier release may have one case by chance, so its rules decide.
    earlier = StoredRules.of(base).read() if is_own_repo else []
    case: str
    if earlier and not any(source.clean and source.clean.case for source in recipe.dataset):
        case, cased = earlier[-1].first.rules.case, earlier[-1].first.cased
    else:
        case, cased = ("keep", "") if earlier else _case_of(base, _languages(recipe))
    return recipe.model_copy(update={"clean": recipe.clean.model_copy(update={"case": case})}), cased


def _languages(recipe: CtcRecipe) -> list[str]:
    """The languages that get a vocabulary, as the recipe spells them."""
    if not recipe.options.per_language:
        return [EVERY_LANGUAGE]
    return list(dict.fromkeys(source.language for source in recipe.dataset if source.language))


def _layout(tokens: Iterable[str], roles: dict[str, str], delimiter: str, tags: list[str]) -> CtcLayout:
    """Some tokens, the delimiter and the tags. After the special tokens alone, they have one id in every language."""
    return CtcLayout(list(dict.fromkeys(tokens)), roles, delimiter).extended(filter(None, [delimiter])).extended(tags)


def _describe_base(base: Store, options: CtcOptions, context: Context) -> Description:
    """Load the base, and refuse one whose layout is not the recipe's."""
    nested = ctc.language_vocabularies(base)
    if nested and not options.per_language:
        raise InputError(
            f"{base.name} has a vocabulary for each language. Set `options.per_language: true`, and give each source "
            "its `language`."
        )
    loaded = context.consumer.load(ctc.with_explicit_delimiter(base)).description
    if loaded.class_name == ctc.PHONEME_CLASS and not options.spaced:
        raise InputError(f"{base.name} is a {ctc.PHONEME_CLASS}. To extend it, set `options.units: spaced`.")
    wanted = ctc.PHONEME_CLASS if options.spaced else ctc.CHARACTER_CLASS
    if loaded.class_name != wanted or not (options.spaced or loaded.delimiter):
        raise InputError(
            f"With `options.units: {options.units}`, `options.base` must be a {wanted}, and {base.name} is a "
            f"{loaded.class_name}."
        )
    if "word_delimiter" in options.model_fields_set and options.word_delimiter != loaded.delimiter:
        raise InputError(
            f"options.word_delimiter is {options.word_delimiter!r}, but {base.name} has {loaded.delimiter!r}. "
            "Remove the option."
        )
    return loaded


def _base_roles(base: Store, loaded: Description) -> dict[str, str]:
    """The base's special tokens. With several languages, only those that each of them has an id for."""
    roles = {role: loaded.roles[role] for role in ROLES if role in loaded.roles}
    for language, vocab in ctc.language_vocabularies(base).items():
        for role, token in list(roles.items()):
            if token in vocab:
                continue
            if role in ("pad", "unk"):
                raise InputError(f"In {base.name}, {language} has no id for {token}. Fix its vocab.json.")
            del roles[role]
    return roles


def _tokens_by_id(vocab: dict[str, int], owner: str) -> list[str]:
    if sorted(vocab.values()) != list(range(len(vocab))):
        raise InputError(
            f"The ids of {owner} have holes or repeats, so none can be appended safely. Fix its vocab.json."
        )
    return sorted(vocab, key=vocab.__getitem__)


def _refuse_another_spelling(language: str, base: Store, base_languages: set[str]) -> None:
    """Refuse to add `mr` beside a base's `mar`, whose ids were surely meant to be kept."""
    named = language_of(language)
    for code in named.codes:
        if code in base_languages and language_of(code).tag == named.tag:
            raise InputError(f"{base.name} has {language} under the code {code}. Write `language: {code}`.")


def _warn_of_lost_settings(base: Store, loaded: Description, recipe: CtcRecipe, context: Context) -> None:
    warn = context.reporter.warn
    config = base.json(TOKENIZER_CONFIG)
    if recipe.options.spaced:
        if config.get("do_phonemize", True):
            warn(f"{base.name} turns words into phonemes, and this tokenizer will not. Give it phonemes.")
        if loaded.delimiter:
            warn(f"{base.name} leaves {loaded.delimiter} out of what it decodes, and this tokenizer will not.")
    elif config.get("do_lower_case") and "case" in recipe.clean.model_fields_set and recipe.clean.case != "upper":
        warn(f"{base.name} upper-cases its input, and this tokenizer will not. Set `clean.case: upper`.")


def _extractor(options: CtcOptions, pinned: CtcPinned, context: Context) -> JsonObject:
    """The feature extractor that the recipe names; failing that the base's, or wav2vec 2.0's."""
    base = pinned.base
    of_base = ctc.extractor_settings(base) if base else None
    if base is None or of_base is None:
        return pinned.extractor or processors.fresh_extractor(options)
    if pinned.extractor is None:
        processors.check_sampling_rate(options, of_base, base.name)
        return of_base
    if record_changes("", of_base, pinned.extractor):
        context.reporter.warn(
            f"`options.feature_extractor` replaces that of {base.name}, whose model was trained on other features."
        )
    return pinned.extractor


def _on_base(recipe: CtcRecipe, pinned: CtcPinned, base: Store, context: Context) -> Processor:
    """Every id of the base. Each language starts from its own vocabulary there, or from the base's only one."""
    options = recipe.options
    languages = _languages(recipe)
    loaded = _describe_base(base, options, context)
    roles = _base_roles(base, loaded)
    delimiter = "" if options.spaced else str(loaded.delimiter)
    for problem in tag_problems(options.tags, roles, delimiter):
        raise InputError(f"With the base {base.name}, options.tags {problem}")
    _warn_of_lost_settings(base, loaded, recipe, context)

    nested = ctc.language_vocabularies(base)
    inherited = nested or dict.fromkeys(languages, loaded.vocab)
    layouts = {}
    for language in languages:
        if language not in inherited:
            _refuse_another_spelling(language, base, set(inherited))
            layouts[language] = _layout(roles.values(), roles, delimiter, options.tags)
            continue
        tokens = _tokens_by_id(inherited[language], f"{language} in {base.name}" if nested else base.name)
        if staying := sorted(options.units_in(options.drop) & set(tokens) - {delimiter}):
            context.reporter.warn(
                f"`options.drop` cannot take {' '.join(staying)} from the base, whose ids are all kept."
            )
        layouts[language] = _layout(tokens, roles, delimiter, options.tags)

    default_language = languages[0]
    if nested and pinned.inputs["base"] == OWN_REPO:  # its users load it without naming a language
        default_language = base.json(TOKENIZER_CONFIG).get("target_lang") or default_language
    return Processor(layouts, _extractor(options, pinned, context), default_language, inherited)


def starting_processor(recipe: CtcRecipe, pinned: CtcPinned, context: Context) -> Processor:
    """The tokenizer before any character of the corpus is added, and its feature extractor."""
    options = recipe.options
    if pinned.base:
        return _on_base(recipe, pinned, pinned.base, context)
    if options.base:
        context.reporter.warn(f"The base {options.base} has no vocabulary yet, or is hidden: starting afresh.")
    delimiter = word_delimiter(options, None)
    for problem in tag_problems(options.tags, ROLES, delimiter):
        raise InputError(f"options.tags {problem}")
    languages = _languages(recipe)
    layouts = dict.fromkeys(languages, _layout(ROLES.values(), ROLES, delimiter, options.tags))
    return Processor(layouts, _extractor(options, pinned, context), languages[0], {})
