"""Files: slides, annotations, cohort tables, models and saved reviews."""
