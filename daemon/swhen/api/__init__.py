"""The generated gRPC code, and its conversion to and from the plain types."""
