"""Whisper, which finds its languages, tasks and timestamps by their places after the text's tokens."""

from hubtok.families.family import Family


class Whisper(Family):
    model_types = ("whisper",)
    marker = "<|notimestamps|>"
    tokenizer_class = "WhisperTokenizer"
    processor_class = "WhisperProcessor"
    processor_files = ("normalizer.json", "preprocessor_config.json")
    first_special = "<|endoftext|>"
    id_keys = (*Family.id_keys, "_to_id")

    def encoder_inputs(self) -> dict[str, tuple[int, ...]]:
        return {"input_features": (1, self.config["num_mel_bins"], 2 * self.config["max_source_positions"])}
