"""What the stock libraries make of a model's folder. It knows nothing of hubtok, so it can judge `hubtok verify`.

Its texts are model-written.
"""

import hashlib
import json
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sentencepiece
import torch
import transformers
from tokenizers import BertWordPieceTokenizer, ByteLevelBPETokenizer, Tokenizer

PLAIN = "the gardener planted seven rows of beans"
TEXTS = [
    PLAIN,
    PLAIN.upper(),
    "Dr. Okafor's flight (BA 2490) lands at 6:45, so don't wait up!",
    "Où est la clé du grenier ? Die Tür öffnet sich später.",
    "Поезд опоздал на час. 雨が降っています。",
    "Two lines,\nand 12,500 reasons.",
]
CHAT = [{"role": "user", "content": "Name a bird."}, {"role": "assistant", "content": "A wren."}]
FAILED = "failed"
Seen = dict[str, Any]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _give_up(*_: object) -> None:
    raise SystemExit  # which no library catches


class Judge:
    """Compares folders with a sound one, on its texts and on every word of the sound vocabulary."""

    def __init__(self, sound: Path, auto_class: str) -> None:
        transformers.logging.set_verbosity(transformers.logging.CRITICAL)
        transformers.logging.disable_progress_bar()
        signal.signal(signal.SIGALRM, _give_up)
        self._auto_class = getattr(transformers, auto_class)
        self._ids: dict[str, str] = {}
        tokenizer = transformers.AutoTokenizer.from_pretrained(sound)
        words = (word.strip("# ") for word in tokenizer.batch_decode([[number] for number in range(len(tokenizer))]))
        self._words = [form for word in words if word.isalnum() for form in (word, f"a {word}")]
        self._specials = {*tokenizer.all_special_tokens, *tokenizer.get_added_vocab()}
        self._last = max(tokenizer.get_vocab().values()) if tokenizer.is_fast else 0
        self.sound = self.see(sound)
        assert FAILED not in self.sound.values(), self.sound

    def _backend(self, backend: Any) -> str:
        key = hashlib.sha256(backend.to_str().encode()).hexdigest()
        if key not in self._ids:
            backend.encode("\U00013000")  # which must not raise, though it is unknown
            rows = backend.encode_batch(self._words, add_special_tokens=False)
            framed = [backend.encode(text).ids for text in TEXTS]
            self._ids[key] = _digest([backend.get_vocab(), [row.ids for row in rows], framed])
        return self._ids[key]

    def _model(self, folder: Path, tokenizer: Any, seen: Seen) -> object:
        model, loading = self._auto_class.from_pretrained(folder, output_loading_info=True)
        assert not loading["missing_keys"]
        ids = tokenizer(TEXTS[1], return_tensors="pt").input_ids
        labels = torch.cat([ids, torch.full((1, 2), -100)], 1)
        sound = torch.randn(1, 16000, generator=torch.Generator().manual_seed(0))
        prompt: Seen = {}
        if model.main_input_name == "input_values":
            inputs = {"input_values": sound, "labels": ids}
        elif model.main_input_name == "input_features":
            features = sound.reshape(1, 80, 200)[..., : 2 * model.config.max_source_positions]
            prompt = {"input_features": features, "language": "de", "task": "translate"}
            inputs = {"input_features": features, "labels": labels}
        elif model.config.is_encoder_decoder:
            prompt = {"input_ids": ids}
            inputs = prompt | {"labels": labels}
        else:
            inputs = prompt = {"input_ids": ids}
        with torch.no_grad():
            outputs = [round(float(model.eval()(**inputs).logits.abs().sum()), 2)]
            outputs += [round(float(model(**inputs).loss), 3)] if "labels" in inputs else []
        if "input_values" not in inputs:
            used = set(tokenizer.get_vocab().values()) - {tokenizer.mask_token_id}
            model.get_input_embeddings()(torch.tensor(max(used)))
        configs = {"model": model.config.to_dict()}
        if model.can_generate():
            settings = model.generation_config
            configs["generation"] = settings.to_dict()
            plain = {
                "max_new_tokens": 2,
                "min_length": 0,
                "min_new_tokens": 2,
                "num_beams": 1,
                "return_dict_in_generate": True,
            }
            outputs += model.generate(**prompt, **plain).sequences.tolist()
            stops = settings.eos_token_id if isinstance(settings.eos_token_id, list) else [settings.eos_token_id]
            padding = tokenizer.decode([settings.pad_token_id or stops[0] or 0], skip_special_tokens=True)
            tasks = [getattr(settings, key, None) for key in ("lang_to_id", "task_to_id", "prev_sot_token_id")]
            outputs += [sorted(set(stops), key=str), padding, tasks]
        tokens = {number: token for token, number in tokenizer.get_vocab().items()}
        seen["names"] = {
            (name, key, inner): tokens.get(number)
            for name, config in configs.items()
            for key, value in config.items()
            for inner, number in (value.items() if isinstance(value, dict) else [(None, value)])
            if key.endswith(("token_id", "_to_id")) and isinstance(number, int)
        }
        return outputs

    def see(self, folder: Path) -> Seen:
        """What each loader that has its files there gives. A loader that raises has `FAILED`."""
        seen: Seen = {}
        loaded: Seen = {}

        def tried(name: str, look: Callable[[], object], *files: str) -> None:
            if all((folder / file).exists() for file in files):
                signal.alarm(20)
                try:
                    seen[name] = look()
                except KeyboardInterrupt:
                    raise
                except BaseException:  # Rust's panics are not Exceptions
                    seen[name] = FAILED
                signal.alarm(0)

        def auto() -> object:
            loaded["auto"] = one = transformers.AutoTokenizer.from_pretrained(folder)
            return [one(TEXTS).input_ids, self._backend(one.backend_tokenizer) if one.is_fast else one.get_vocab()]

        def in_json() -> object:
            loaded["json"] = Tokenizer.from_file(str(folder / "tokenizer.json"))
            return self._backend(loaded["json"])

        def pieces() -> object:
            processor = sentencepiece.SentencePieceProcessor(model_file=str(model))
            return _digest([processor.id_to_piece(list(range(len(processor)))), processor.encode(TEXTS)])

        def uses() -> object:
            one = loaded["auto"]
            back = one.batch_decode(one(TEXTS).input_ids, skip_special_tokens=True)
            chat = one.apply_chat_template(CHAT)["input_ids"] if one.chat_template else None
            return [back, chat, one.eos_token_id, one.pad_token_id, one.mask_token_id]

        def round_trip(name: str) -> bool:
            ids = loaded[name].encode(TEXTS[1], add_special_tokens=False)
            extra = {"group_tokens": False} if hasattr(type(loaded[name]), "word_delimiter_token") else {}
            return loaded[name].decode(getattr(ids, "ids", ids), **extra).lower().split() == PLAIN.split()

        vocab, merges, words = (str(folder / name) for name in ("vocab.json", "merges.txt", "vocab.txt"))
        tried("ids auto", auto)
        tried("ids json", in_json, "tokenizer.json")
        tried("ids merges", lambda: self._backend(ByteLevelBPETokenizer(vocab, merges)), vocab, merges)
        tried("ids words", lambda: self._backend(BertWordPieceTokenizer(words, lowercase=False)), words)
        for model in folder.glob("*.model"):
            tried(f"ids {model.name}", pieces)
        tried("uses", uses)
        settings = transformers.GenerationConfig.from_pretrained
        tried("generation", lambda: bool(settings(folder)), "generation_config.json")
        for name in list(loaded):
            tried(f"round trip {name}", lambda name=name: round_trip(name))
        if any(folder.glob("model*.safetensors*")):
            tried("model", lambda: self._model(folder, loaded["auto"], seen))
        return seen

    def verdict(self, folder: Path) -> str:
        """`harmless`; `harmful`; or `consistent`, for harm of which nothing in the folder is a witness."""
        seen = self.see(folder)
        names = seen.pop("names", {})
        changed = {name for name, value in seen.items() if value != self.sound.get(name, value) or value == FAILED}
        if not changed:
            return "harmless" if "model" in seen else "consistent"
        loaders = {name for name in seen if name.startswith("ids")}
        is_split = bool(changed & loaders) and not loaders <= changed
        was = self.sound["names"]
        is_misnamed = any(was.get(key, token) != token and was[key] in self._specials for key, token in names.items())
        is_garbled = any(name.startswith("round trip") for name in changed)
        return "harmful" if FAILED in seen.values() or is_split or is_misnamed or is_garbled else "consistent"
