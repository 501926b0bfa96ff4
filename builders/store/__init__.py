"""The run folder: recipes, texts as they were made, and corrections."""
