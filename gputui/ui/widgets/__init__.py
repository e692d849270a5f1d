"""The panes. Each draws lines of text, and repaints only those that changed."""
