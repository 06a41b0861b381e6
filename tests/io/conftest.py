import pytest

import foretaste as ft


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file and give its path."""

    def save(content, name="ratings.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    """The rows that some content reads as."""
    return lambda content, **options: ft.read_ratings(saved(content), **options).to_frame().rows()


@pytest.fixture
def refusal(saved):
    """The message that some content is refused with."""

    def refuse(content, reader=ft.read_ratings, **options):
        with pytest.raises(ft.ForetasteError) as caught:
            reader(saved(content) if isinstance(content, str | bytes) else content, **options)
        return str(caught.value)

    return refuse
