from launches.conftest import bounded  # noqa: F401
