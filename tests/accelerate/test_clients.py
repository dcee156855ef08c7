"""Packages from PyPI that call gensim, unedited."""

import numpy as np
import pytest
from models.topics import compute_purity
from scipy.sparse import coo_matrix

pytestmark = pytest.mark.filterwarnings("ignore:Call to deprecated `docvecs`")
COMMUNITIES = np.repeat(np.arange(4), 10)
SHORT_WALKS, NO_SUBSAMPLING = {"walk_length": 20}, {"down_sampling": 0}
NODE_MODELS = {
    **dict.fromkeys(["DeepWalk", "Node2Vec", "Walklets"], SHORT_WALKS),
    **dict.fromkeys(["AE", "MUSAE"], SHORT_WALKS | NO_SUBSAMPLING),
    "Diff2Vec": {"diffusion_cover": 10},
    "ASNE": NO_SUBSAMPLING,
}


@pytest.fixture
def graph():
    return pytest.importorskip("networkx").connected_caveman_graph(4, 10)


def test_node2vec_finds_communities(accelerated, graph):
    node2vec = pytest.importorskip("node2vec")
    walks = node2vec.Node2Vec(graph, dimensions=16, walk_length=12, num_walks=20, quiet=True, seed=1)
    model = walks.fit(window=5, min_count=1, batch_words=4)
    assert type(model) is accelerated.Word2Vec
    assert compute_purity(model.wv[list(map(str, range(40)))], COMMUNITIES) > 0.9


def test_pecanpy_finds_communities(accelerated, graph):
    pecanpy = pytest.importorskip("pecanpy.pecanpy")
    adjacency = pytest.importorskip("networkx").to_numpy_array(graph)
    walker = pecanpy.FirstOrderUnweighted.from_mat(adjacency, list(map(str, graph)), random_state=1)
    assert compute_purity(walker.embed(dim=16, walk_length=20, epochs=5), COMMUNITIES) > 0.9


@pytest.mark.parametrize("name", NODE_MODELS)
def test_karateclub_finds_communities(accelerated, graph, name):
    model = getattr(pytest.importorskip("karateclub"), name)(dimensions=16, epochs=30, **NODE_MODELS[name])
    features = [coo_matrix(np.eye(40))] if name in ("ASNE", "AE", "MUSAE") else []
    model.fit(graph, *features)
    assert compute_purity(model.get_embedding(), COMMUNITIES) > 0.9


@pytest.mark.parametrize("name", ["Graph2Vec", "GL2Vec"])
def test_karateclub_separates_graph_families(accelerated, name):
    karateclub, networkx = pytest.importorskip("karateclub"), pytest.importorskip("networkx")
    families = networkx.cycle_graph, networkx.wheel_graph, networkx.ladder_graph
    model = getattr(karateclub, name)(dimensions=16, epochs=50, down_sampling=0)
    model.fit([create_graph(size) for create_graph in families for size in range(10, 20)])
    assert compute_purity(model.get_embedding(), np.repeat(np.arange(3), 10)) > 0.9


def test_karateclub_separates_roles(accelerated):
    model = pytest.importorskip("karateclub").Role2Vec(
        dimensions=16, epochs=30, walk_length=10, **NO_SUBSAMPLING
    )
    model.fit(pytest.importorskip("networkx").barbell_graph(10, 10))
    assert compute_purity(model.get_embedding(), np.repeat([0, 1, 0], 10)) > 0.9
