import pytest
from matplotlib.figure import Figure


@pytest.fixture
def no_figures(monkeypatch):
    """The figures are still built, but not rendered, which is most of a small job's time."""
    monkeypatch.setattr(Figure, "savefig", lambda *arguments, **options: None)
