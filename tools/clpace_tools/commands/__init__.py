"""One module for each command: its flags and its output. The work is done by the libraries."""
