import pytest


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    from tests.training.small_problem import furnish  # Only the tests that train load torch.

    return furnish(tmp_path_factory.mktemp("training"))
