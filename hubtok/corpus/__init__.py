"""From a source to counts: pinned files, shards, batches of clean rows, and a map-reduce on threads or Dask."""
