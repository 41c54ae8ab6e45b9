"""Rankings indexed for a forced-choice ranking model, and the validation of their design."""
