"""The gRPC API: who calls, what they may ask, and the answers."""
