import logging

import pytest

import fastvec


@pytest.fixture
def models(gensim, caplog):
    """`gensim.models`, patched."""
    caplog.set_level(logging.INFO, "fastvec.accelerate")
    fastvec.patch_gensim()
    yield gensim.models
    fastvec.unpatch_gensim()


@pytest.fixture
def get_fallbacks(caplog):
    def get_messages():
        return [message for message in caplog.messages if message.startswith("not accelerated")]

    return get_messages


@pytest.fixture
def accelerated(models, caplog):
    """`gensim.models`, patched. The test fails if any call runs gensim's code."""
    return models


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Checks the log of a test that uses `accelerated`. A teardown would check skipped tests too."""
    yield
    if "accelerated" in item.fixturenames:
        messages = [record.getMessage() for record in item.funcargs["caplog"].get_records("call")]
        assert [message for message in messages if message.startswith("not accelerated")] == []
        assert any(" trains on " in message or " read Corpus" in message for message in messages)
