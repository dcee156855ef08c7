"""ContextualEncoder against each model's own output, on tiny random checkpoints."""

import json
import shutil

import numpy as np
import pytest

from fastvec.integrations.contextual import ContextualEncoder
from fastvec.integrations.torch_cpu import limit_torch_threads

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
tokenizers = pytest.importorskip("tokenizers")

TEXTS = ["the cat sat", "cat", "sat the cat the cat"]
SENTENCES = [text.split() for text in TEXTS]


def compute_reference_states(directory, text, dtype=torch.float32):
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    network = transformers.AutoModel.from_pretrained(directory, dtype=dtype)
    with torch.no_grad(), limit_torch_threads(1):
        return network(tokenizer(text, return_tensors="pt")["input_ids"]).last_hidden_state[0].float().numpy()


def create_encoder(directory, precision="float32", **options):
    return ContextualEncoder(directory, precision=precision, workers=1, **options)


def save_rotary_model(directory, word_boundary):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    if word_boundary == "byte_level":
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    else:  # SentencePiece's dummy prefix, as in Llama 2.
        normalizers = tokenizers.normalizers
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Split("▁", "merged_with_next")
    tokenizer.train_from_iterator([*TEXTS, "a"], tokenizers.trainers.BpeTrainer(show_progress=False))
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(directory)
    config = transformers.LlamaConfig(
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.3,
    )
    torch.manual_seed(0)
    transformers.LlamaModel(config).save_pretrained(directory)


@pytest.mark.parametrize("word_boundary", ["byte_level", "dummy_prefix"])
def test_words_are_tokenized_as_in_running_text(tmp_path, word_boundary):
    save_rotary_model(tmp_path, word_boundary)
    expected = [compute_reference_states(tmp_path, text).mean(axis=0) for text in TEXTS]
    np.testing.assert_allclose(create_encoder(tmp_path).encode(SENTENCES), expected, atol=1e-4)


def test_bfloat16_keeps_rotary_frequencies_in_float32(tmp_path):
    save_rotary_model(tmp_path, "byte_level")
    words = ["the", *np.random.default_rng(0).choice(["the", "cat", "sat"], 400).tolist()]
    expected = compute_reference_states(tmp_path, " ".join(words), torch.bfloat16)
    np.testing.assert_allclose(
        create_encoder(tmp_path, "bfloat16").word_vectors([words])[0], expected, atol=0.02
    )


def test_mismatched_weight_names_are_rejected(tiny_directory, tmp_path):
    from safetensors.torch import load_file, save_file

    shutil.copytree(tiny_directory, tmp_path, dirs_exist_ok=True)
    weights = load_file(tiny_directory / "model.safetensors")
    renamed = {name.replace("layer.1.", "block.1."): value for name, value in weights.items()}
    save_file(renamed, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(ValueError, match=r"lacks 16 weights of BertModel, such as 'encoder\.layer\.1\."):
        create_encoder(tmp_path)


def test_checkpoint_without_a_pooler_is_accepted(tiny_directory, tiny_encoder, tmp_path):
    shutil.copytree(tiny_directory, tmp_path, dirs_exist_ok=True)
    transformers.BertModel.from_pretrained(tiny_directory, add_pooling_layer=False).save_pretrained(tmp_path)
    np.testing.assert_allclose(create_encoder(tmp_path).encode(SENTENCES), tiny_encoder.encode(SENTENCES))


def test_encoder_only_t5_checkpoint_is_accepted(tiny_directory, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_directory)
    tokenizer.save_pretrained(tmp_path)
    config = transformers.T5Config(
        vocab_size=len(tokenizer), d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2
    )
    network = transformers.T5EncoderModel(config).eval().requires_grad_(False)
    network.save_pretrained(tmp_path)
    expected = network(tokenizer(TEXTS[0], return_tensors="pt")["input_ids"]).last_hidden_state.mean(dim=1)
    np.testing.assert_allclose(create_encoder(tmp_path).encode(SENTENCES[:1]), expected, atol=1e-4)


def save_sentence_model(source, directory, pooling_config, last_module="Normalize"):
    shutil.copytree(source, directory, dirs_exist_ok=True)
    paths = {"Transformer": "", "Pooling": "1_Pooling", last_module: f"2_{last_module}"}
    modules = [{"path": path, "type": f"sentence_transformers.models.{kind}"} for kind, path in paths.items()]
    (directory / "modules.json").write_text(json.dumps(modules))
    (directory / "1_Pooling").mkdir()
    (directory / "1_Pooling" / "config.json").write_text(json.dumps(pooling_config))


@pytest.mark.parametrize(
    ("pooling_config", "pieces"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, slice(1)),
        ({"pooling_mode": "cls"}, slice(1)),
        ({"pooling_mode_lasttoken": True}, slice(-1, None)),
        ({"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True}, slice(None)),
    ],
)
def test_encode_uses_the_declared_pooling(tiny_directory, tmp_path, pooling_config, pieces):
    save_sentence_model(tiny_directory, tmp_path, pooling_config)
    expected = [compute_reference_states(tmp_path, text)[pieces].mean(axis=0) for text in TEXTS]
    np.testing.assert_allclose(create_encoder(tmp_path).encode(SENTENCES), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("mode", "last_module"), [("max", "Normalize"), (["cls", "mean"], "Normalize"), ("mean", "Dense")]
)
def test_unsupported_pooling_blocks_only_encode(tiny_directory, tiny_encoder, tmp_path, mode, last_module):
    save_sentence_model(tiny_directory, tmp_path, {"pooling_mode": mode}, last_module)
    encoder = create_encoder(tmp_path)
    assert encoder.word_vectors(SENTENCES)[0].shape == (3, 16)
    with pytest.raises(ValueError, match="pooling="):
        encoder.encode(SENTENCES)
    actual = create_encoder(tmp_path, pooling="mean").encode(SENTENCES)
    np.testing.assert_allclose(actual, tiny_encoder.encode(SENTENCES))
