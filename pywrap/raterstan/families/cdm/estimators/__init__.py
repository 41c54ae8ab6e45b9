"""The estimation methods of cognitive diagnosis models."""
