"""HTML reports, figures and the methods paragraph."""
