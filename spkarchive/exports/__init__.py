"""Results in forms that other tools read: turn files, tables, datasets and clips."""
