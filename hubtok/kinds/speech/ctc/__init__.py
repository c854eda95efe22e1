"""`ctc-char`: a character vocabulary for CTC speech models, with the files of a `Wav2Vec2Processor`."""
