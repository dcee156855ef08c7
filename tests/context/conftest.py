import os

import pytest

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="session")
def tiny_directory(tmp_path_factory):
    """A random two-layer BERT with one piece per letter, and a limit of 32 pieces."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    letters = "abcdefghijklmnopqrstuvwxyz[]"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    directory = tmp_path_factory.mktemp("tiny")
    (directory / "vocab.txt").write_text("\n".join(pieces))
    transformers.BertTokenizerFast.from_pretrained(directory, model_max_length=32).save_pretrained(directory)
    config = transformers.BertConfig(
        vocab_size=len(pieces),
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=32,
        initializer_range=0.3,
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(directory)
    return directory


@pytest.fixture(scope="session")
def tiny_encoder(tiny_directory):
    from fastvec.integrations.contextual import ContextualEncoder

    return ContextualEncoder(tiny_directory, precision="float32", workers=1)


@pytest.fixture(scope="session")
def minilm():
    pytest.importorskip("torch")
    pytest.importorskip("transformers")
    from fastvec.integrations.contextual import ContextualEncoder

    try:
        return ContextualEncoder(MINILM, workers=1)
    except OSError:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"needs {MINILM}, which could not be downloaded")
