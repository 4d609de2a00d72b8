"""Build the native tree engine. Everything else about the package is in setup.cfg."""

from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

NATIVE = Path("daemon/swhen/forest/native")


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
        Extension(
            "swhen.forest._engine",
            sources=sorted(map(str, NATIVE.glob("*.c"))),
            depends=sorted(map(str, NATIVE.glob("*.h"))),
            extra_compile_args=["-std=c11", "-O3", "-Wall", "-Wextra", "-fvisibility=hidden"],
        )
    ],
)
