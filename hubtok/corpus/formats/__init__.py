"""The file formats. Each reader turns a shard into batches of raw rows, in which a null row is an empty one."""
