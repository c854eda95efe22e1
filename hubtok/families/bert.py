"""BERT and its like, which count positions from a fixed number. RoBERTa counts them from its pad id."""

from hubtok.families.family import Family


class Bert(Family):
    model_types = ("bert", "distilbert", "electra", "albert", "mpnet")
    pad_is_idle = True
