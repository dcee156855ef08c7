"""Unedited gensim clients with and without `fastvec.patch_gensim()`, and the patch beside fastvec's own API.

python -m benchmarks.clients clients [--scale 0.2]
python -m benchmarks.clients overhead wiki.txt
"""

import argparse
import importlib
import lzma
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import networkx as nx
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler

import fastvec
from benchmarks.measure import SCORER_PATH, compute_score, print_table, run_isolated

GRAPH_DIRECTORY = SCORER_PATH.parent / "data" / "graph"
WORKERS = 2


class Task(NamedTuple):
    embed: Callable[[], np.ndarray]
    labels: list[list[int]]


def generate_communities(node_count: int) -> tuple[nx.Graph, list[list[int]]]:
    """Ten communities. A node has about 5 edges within its own, and 7 to the others."""
    size = node_count // 10
    graph = nx.planted_partition_graph(10, size, 5 / size, 7 / (9 * size), seed=1)
    return graph, [[node // size] for node in range(len(graph))]


def create_node2vec_task(scale: float) -> Task:
    from node2vec import Node2Vec

    graph, labels = generate_communities(int(1000 * scale))

    def embed_nodes() -> np.ndarray:
        walks = Node2Vec(graph, workers=1, quiet=True, seed=1)
        model = walks.fit(window=10, min_count=1, batch_words=4, workers=WORKERS)
        return model.wv[[str(node) for node in range(len(graph))]]

    return Task(embed_nodes, labels)


def create_pecanpy_task(scale: float) -> Task:
    from pecanpy.pecanpy import FirstOrderUnweighted

    graph = FirstOrderUnweighted(workers=WORKERS, random_state=1)
    with tempfile.NamedTemporaryFile() as edges:
        Path(edges.name).write_bytes(lzma.decompress((GRAPH_DIRECTORY / "BlogCatalog.edg.xz").read_bytes()))
        graph.read_edg(edges.name, weighted=False, directed=False)
    labels: dict[str, list[int]] = {node: [] for node in graph.nodes}
    for node, label in map(str.split, (GRAPH_DIRECTORY / "BlogCatalog.labels.tsv").read_text().splitlines()):
        labels[node].append(int(label))
    return Task(partial(graph.embed, num_walks=max(1, round(10 * scale))), list(labels.values()))


def fit_karateclub(name: str, data: object) -> np.ndarray:
    model = getattr(importlib.import_module("karateclub"), name)(workers=WORKERS)
    model.fit(data)
    return model.get_embedding()


def create_node_task(name: str, scale: float) -> Task:
    importlib.import_module("karateclub")
    graph, labels = generate_communities(int(2000 * scale))
    return Task(partial(fit_karateclub, name, graph), labels)


def create_graph_task(scale: float) -> Task:
    """Small-world graphs, labelled by their rewiring probability."""
    importlib.import_module("karateclub")
    classes = [index % 4 for index in range(int(4000 * scale))]
    graphs = [nx.watts_strogatz_graph(60, 4, 0.05 * 2**each, seed) for seed, each in enumerate(classes)]
    return Task(partial(fit_karateclub, "Graph2Vec", graphs), [[each] for each in classes])


CLIENTS = {
    "node2vec": create_node2vec_task,
    "pecanpy": create_pecanpy_task,
    "karateclub DeepWalk": partial(create_node_task, "DeepWalk"),
    "karateclub Role2Vec": partial(create_node_task, "Role2Vec"),
    "karateclub Graph2Vec": create_graph_task,
}


def compute_micro_f1(vectors: np.ndarray, labels: list[list[int]]) -> float:
    """Trains on a random half. Each other item gets as many labels as it has, as in the DeepWalk paper."""
    features, targets = StandardScaler().fit_transform(vectors), MultiLabelBinarizer().fit_transform(labels)
    train, test = np.array_split(np.random.default_rng(1).permutation(len(labels)), 2)
    classifier = OneVsRestClassifier(LogisticRegression(C=0.01)).fit(features[train], targets[train])
    ranks = (-classifier.decision_function(features[test])).argsort(axis=1).argsort(axis=1)
    return f1_score(targets[test], ranks < targets[test].sum(axis=1, keepdims=True), average="micro")


def measure_client(name: str, is_patched: bool, scale: float) -> tuple[str, str]:
    if is_patched:
        fastvec.patch_gensim()
    random.seed(1)
    task = CLIENTS[name](scale)
    start = time.perf_counter()
    vectors = task.embed()
    return f"{time.perf_counter() - start:.1f}", f"{compute_micro_f1(vectors, task.labels):.3f}"


def iterate_client_rows(scale: float) -> Iterator[list[str]]:
    for name in CLIENTS:
        plain, patched = (run_isolated(measure_client, name, each, scale).result for each in (False, True))
        yield [
            name,
            plain[0],
            patched[0],
            f"{float(plain[0]) / float(patched[0]):.1f}×",
            plain[1],
            patched[1],
        ]


OVERHEAD_CASES = [
    ("CBOW", "Word2Vec", "lists", {}),
    ("CBOW", "Word2Vec", "LineSentence", {}),
    ("CBOW", "Word2Vec", "corpus_file", {}),
    ("Skip-gram", "Word2Vec", "corpus_file", {"sg": 1}),
    ("FastText CBOW, 2 epochs", "FastText", "corpus_file", {"epochs": 2}),
    ("PV-DM, 5 epochs", "Doc2Vec", "corpus_file", {"epochs": 5}),
]


def measure_model(
    library: str, name: str, source: str, path: str, options: dict[str, int]
) -> tuple[float, float]:
    fastvec.patch_gensim()
    model_class = getattr(importlib.import_module(f"{library}.models"), name)
    sentences = importlib.import_module(f"{library}.models.word2vec").LineSentence(path)
    inputs = (
        (None, path) if source == "corpus_file" else (list(sentences) if source == "lists" else sentences,)
    )
    start = time.perf_counter()
    model = model_class(*inputs, workers=WORKERS, **options)
    return time.perf_counter() - start, compute_score(model.wv.index_to_key, model.wv.vectors)


def iterate_overhead_rows(path: str) -> Iterator[list[str]]:
    for label, name, source, options in OVERHEAD_CASES:
        (own, own_score), (patched, patched_score) = (
            run_isolated(measure_model, library, name, source, path, options).result
            for library in ("fastvec", "gensim")
        )
        times = f"{own:.1f}", f"{patched:.1f}", f"{patched / own:.2f}"
        yield [label, source, *times, f"{own_score:.3f}", f"{patched_score:.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="table", required=True)
    commands.add_parser("clients").add_argument("--scale", type=float, default=1, help="of the inputs' sizes")
    commands.add_parser("overhead").add_argument("corpus")
    options = parser.parse_args()
    if options.table == "clients":
        header = ["Client", "gensim, s", "Patched, s", "Speedup", "gensim, F1", "Patched, F1"]
        print_table(header, iterate_client_rows(options.scale))
    else:
        header = ["Model", "Input", "fastvec, s", "Patched, s", "Ratio", "fastvec, score", "Patched, score"]
        print_table(header, iterate_overhead_rows(options.corpus))


if __name__ == "__main__":
    main()
