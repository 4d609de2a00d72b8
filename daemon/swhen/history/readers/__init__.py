"""One reader for each format of job log. `swhen.history.formats` chooses among them."""
