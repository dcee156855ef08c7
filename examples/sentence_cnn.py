"""Random, frozen and fine-tuned word vectors under a small sentence CNN (Kim, 2014). Needs PyTorch.

python examples/sentence_cnn.py vectors.bin mr
"""

import argparse

import numpy as np
import torch
from torch import nn

from fastvec import KeyedVectors
from fastvec.evaluate import read_labelled
from fastvec.models.loading import load_vectors

MAX_WORDS = 50
BATCH_SIZE = 50
FILTER_COUNT = 50


class SentenceCNN(nn.Module):
    def __init__(self, embedding: nn.Embedding, class_count: int) -> None:
        super().__init__()
        self.embedding = embedding
        self.filters = nn.ModuleList(
            nn.Conv1d(embedding.embedding_dim, FILTER_COUNT, width) for width in (3, 4, 5)
        )
        self.output = nn.Sequential(nn.ReLU(), nn.Dropout(0.5), nn.Linear(3 * FILTER_COUNT, class_count))

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        words = self.embedding(ids).transpose(1, 2)
        return self.output(torch.cat([layer(words).amax(dim=2) for layer in self.filters], dim=1))


def encode_texts(texts: list[list[str]], vectors: KeyedVectors) -> torch.Tensor:
    """Returns rows of word indices, padded with the index of `to_torch`'s padding row."""
    ids = np.full((len(texts), max(5, *map(len, texts))), len(vectors))
    for row, words in zip(ids, texts, strict=True):
        row[: len(words)] = [vectors.key_to_index[word] for word in words]
    return torch.from_numpy(ids)


def measure_test_accuracy(
    embedding: nn.Embedding, ids: torch.Tensor, labels: torch.Tensor, epochs: int
) -> float:
    torch.manual_seed(1)  # The same split for every kind of vectors.
    test, train = torch.randperm(len(ids)).tensor_split([len(ids) // 10])
    model = SentenceCNN(embedding, int(labels.max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-3, fused=True)
    for _ in range(epochs):
        for batch in train[torch.randperm(len(train))].split(BATCH_SIZE):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(ids[batch]), labels[batch]).backward()
            optimizer.step()
    with torch.no_grad():
        return float((model.eval()(ids[test]).argmax(dim=1) == labels[test]).float().mean())


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors")
    parser.add_argument("texts", help='"mr", or any labelled texts')
    parser.add_argument("--epochs", type=int, default=4)
    options = parser.parse_args(arguments)

    data, pretrained = read_labelled(options.texts), load_vectors(options.vectors)
    texts = [[word for word in text.split() if word in pretrained][:MAX_WORDS] for text in data.texts]
    # Only the task's words get a row, which keeps the optimiser's steps short.
    words = sorted({word for text in texts for word in text})
    unit_matrix = np.stack([pretrained.get_vector(word, norm=True) for word in words])
    random_matrix = (
        np.random.default_rng(1).normal(0, unit_matrix.std(), unit_matrix.shape).astype(np.float32)
    )
    vectors = KeyedVectors.from_arrays(words, unit_matrix)
    random_vectors = KeyedVectors.from_arrays(words, random_matrix)

    ids, labels = (
        encode_texts(texts, vectors),
        torch.from_numpy(np.unique(data.labels, return_inverse=True)[1]),
    )
    for name, embedding in {
        "random": random_vectors.to_torch(trainable=True, padding=True),
        "frozen": vectors.to_torch(padding=True),
        "fine-tuned": vectors.to_torch(trainable=True, padding=True),
    }.items():
        print(f"{name}: {measure_test_accuracy(embedding, ids, labels, options.epochs):.1%}")


if __name__ == "__main__":
    main()
