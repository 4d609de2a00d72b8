"""Build the native engines. Everything else about the package is in setup.cfg."""

from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


def extension(package, name):
    native = Path("daemon/swhen", package, "native")
    return Extension(
        f"swhen.{package}.{name}",
        sources=sorted(map(str, native.glob("*.c"))),
        depends=sorted(map(str, native.glob("*.h"))),
        extra_compile_args=["-std=c11", "-O3", "-Wall", "-Wextra", "-fvisibility=hidden"],
    )


class BuildWithNumpy(build_ext):
    """Look for NumPy's headers late: an isolated build reads this file before it has NumPy."""

    def run(self):
        import numpy

        self.include_dirs.append(numpy.get_include())
        super().run()


setup(
    setup_requires=["numpy>=2.0"],
    cmdclass={"build_ext": BuildWithNumpy},
    ext_modules=[
        extension("forest", "_engine"),
        extension("features", "_scans"),
        extension("sched", "_model"),
        extension("dispatch", "_schedules"),
    ],
)
