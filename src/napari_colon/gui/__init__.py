"""The napari front end. It displays the application layer's state and forwards the user's commands."""
