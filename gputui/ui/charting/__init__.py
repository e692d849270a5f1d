"""Charts as lines of text. They need NumPy, so views import them only when they are opened."""
