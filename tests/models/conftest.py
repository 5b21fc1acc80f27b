import os

from tests.support.dask_cluster import INSIDE


def pytest_collection_modifyitems(config, items):
    """Not in `addopts`, where any other `-m` would replace it and so bring these tests in."""
    if "small_model" not in config.option.markexpr and INSIDE not in os.environ:
        left_out = [item for item in items if item.get_closest_marker("small_model")]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if not item.get_closest_marker("small_model")]
