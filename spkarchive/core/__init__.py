"""The numerical core: arrays in, arrays out. It knows no files, clusters or terminals."""
