"""A trained subword tokenizer: its vocabulary, and the special tokens that follow it."""

from dataclasses import dataclass

from hubtok.engine.vocabulary import Vocabulary
from hubtok.errors import InputError


@dataclass(frozen=True)
class BpeModel:
    vocabulary: Vocabulary
    special_ids: dict[str, int]  # by the special token's text

    @classmethod
    def of(cls, vocabulary: Vocabulary, special_tokens: tuple[str, ...]) -> "BpeModel":
        """Give the special tokens the ids after the vocabulary's last."""
        ordinary = set(vocabulary.tokens)
        for token in special_tokens:
            if token.encode() in ordinary:
                raise InputError(
                    f"The special token {token} is also a learned token. Choose another in `options.special_tokens`."
                )
        first = len(vocabulary.tokens)
        return cls(vocabulary, {token: number for number, token in enumerate(special_tokens, first)})

    @property
    def tokens(self) -> list[bytes]:
        """Every token, by id."""
        return [*self.vocabulary.tokens, *(token.encode() for token in self.special_ids)]
