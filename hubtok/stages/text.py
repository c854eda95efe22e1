"""Open a recipe's text, for the kinds that read some."""

from hubtok.cleaning.rules import Cleaning
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.source import Sources
from hubtok.recipe.schema import Recipe
from hubtok.stages.kind import Context


def open_corpus(recipe: Recipe, context: Context, by_tokenizers: bool = False) -> Corpus:
    """Pin the recipe's sources. With `by_tokenizers`, text is normalised by the Unicode tables of `tokenizers`."""
    cleaning = Cleaning.of(recipe.clean, recipe.card.language, by_tokenizers)
    return Corpus(Sources(recipe, context.reporter), cleaning, context.workers, context.scheduler, context.reporter)
