import pytest


@pytest.fixture
def file(tmp_path):
    """Write text or bytes to a scratch file, and give its path."""

    def file(content, name="orders.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return file
