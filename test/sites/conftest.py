import pytest


@pytest.fixture(autouse=True)
def small_store(monkeypatch):
    monkeypatch.setattr("pcsimp_ros.mapping.builder.PAGED_STORE_SIZE", 30_000)
