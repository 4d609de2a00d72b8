"""The daemon: its configuration, sockets and worker processes."""
