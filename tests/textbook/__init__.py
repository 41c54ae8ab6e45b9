"""The papers' formulas, written plainly. Nothing here imports raterstan."""
