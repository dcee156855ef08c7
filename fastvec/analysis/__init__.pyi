from .alignment import align, procrustes
from .best_worst import best_worst_scores, read_best_worst
from .bias import relative_norm_difference, weat
from .canvas import save_figure
from .change import align_periods, semantic_change
from .direction import Direction, bias_direction, project, remove_direction
from .lexicon import Lexicon, extend_lexicon
from .periods import train_periods
from .plots import plot_analogies, plot_bias, plot_loss, plot_map, plot_path
from .readers import read_graph, read_lexicon, read_word_pairs, read_words
from .relations import rank_pairs
from .retrofitting import retrofit
from .standard import WEAT_TESTS, weat_list, weat_test
from .wordnet import WordNet
from .writers import write_lexicon

__all__ = [
    "WEAT_TESTS", "Direction", "Lexicon", "WordNet", "align", "align_periods", "best_worst_scores",
    "bias_direction", "extend_lexicon", "plot_analogies", "plot_bias", "plot_loss", "plot_map", "plot_path",
    "procrustes", "project", "rank_pairs", "read_best_worst", "read_graph", "read_lexicon", "read_word_pairs",
    "read_words", "relative_norm_difference", "remove_direction", "retrofit", "save_figure",
    "semantic_change", "train_periods", "weat", "weat_list", "weat_test", "write_lexicon",
]  # fmt: skip
