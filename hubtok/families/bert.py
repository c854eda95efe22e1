"""BERT and its like, which count positions from 0. RoBERTa counts them from its pad id."""

from hubtok.families.family import Family


class Bert(Family):
    model_types = ("bert", "distilbert", "electra", "albert")
    pad_is_idle = True
