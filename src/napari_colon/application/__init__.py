"""The operations and state that the panel and the command line share. This package imports no Qt."""
