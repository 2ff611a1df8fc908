"""Ships the top-level configs/ folder inside the package, which pyproject.toml alone cannot say."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages("src"), "deltabmi.configs"],
    package_dir={"deltabmi": "src/deltabmi", "deltabmi.configs": "configs"},
)
