"""The pages and the JSON API. They ask as whoever runs them, and change no job."""

from swhen.web.app import create_app

__all__ = ["create_app"]
