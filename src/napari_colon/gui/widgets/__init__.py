"""The panel's widgets. Each receives the session and the controllers that it uses."""
