"""The daemon's end of the job_submit plugin's socket."""
