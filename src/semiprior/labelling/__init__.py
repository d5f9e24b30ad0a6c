"""Active learning: which rows to label, the sheet, and the page."""
