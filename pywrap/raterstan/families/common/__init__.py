"""Statistical code that several model families share."""
