"""Figures and reports, for the panel and the command line alike."""
