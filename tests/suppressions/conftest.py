import pytest

from forktail.analysis.suppressions import load


@pytest.fixture
def rules(tmp_path):
    """Loads the rules in a text, or in raw bytes."""

    def load_content(content):
        path = tmp_path / "rules.supp"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load([path])

    return load_content
