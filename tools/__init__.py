"""The setup behind `./run`, `./test` and CI. It imports only the standard library."""
