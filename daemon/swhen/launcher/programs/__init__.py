"""Small programs that Slurm or mpiexec starts for `swhen run`.

All but `companion` run as `python -I -S FILE`, so they import only the standard library.
"""
