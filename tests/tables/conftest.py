import pytest

from tacitfit._io.files import ReadOptions
from tacitfit._io.reading import read_file
from tacitfit._notes import gathered_notes


@pytest.fixture(autouse=True)
def notes():
    with gathered_notes() as notes:
        yield notes


@pytest.fixture
def read(tmp_path):
    """Write text or bytes to a file and read its data back."""

    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, ReadOptions(**options)).data

    return read
