"""Full-screen views, and the dialogs over them."""
