"""Drives gensim. The Go program beside this file calls it, and reads the JSON object it prints."""

import json
import sys
import time
from collections.abc import Callable

from gensim.models import KeyedVectors, Word2Vec


def train(corpus: str, output: str, method: str, threads: str) -> dict[str, object]:
    """Time file to vectors, without starting Python or importing, at the settings of covey embed.

    With corpus_file each thread reads its own part of the text in native code, which is gensim's
    fastest way.
    """
    start = time.perf_counter()
    model = Word2Vec(
        corpus_file=corpus,
        sg={"skip-gram": 1, "cbow": 0}[method],
        alpha=0.05,
        vector_size=100,
        window=5,
        negative=5,
        min_count=5,
        sample=1e-3,
        epochs=5,
        workers=int(threads),
        seed=1,
    )
    model.wv.vectors -= model.wv.vectors.mean(axis=0)  # as covey embed does
    model.wv.save_word2vec_format(output, binary=True)
    return {"seconds": time.perf_counter() - start}


def load(path: str) -> KeyedVectors:
    return KeyedVectors.load_word2vec_format(path, binary=path.endswith(".bin"))


def dump(path: str) -> dict[str, object]:
    """Give the words and numbers that gensim reads in a file."""
    vectors = load(path)
    return {"words": vectors.index_to_key, "values": vectors.vectors.ravel().tolist()}


def evaluate(path: str, pairs: str, analogies: str) -> dict[str, object]:
    """Give gensim's own scores."""
    vectors = load(path)
    pearson, spearman, unknown = vectors.evaluate_word_pairs(pairs)
    accuracy, sections = vectors.evaluate_word_analogies(analogies)
    return {
        "pearson": float(pearson[0]),
        "spearman": float(spearman[0]),
        "coverage": 1 - unknown / 100,
        "accuracy": accuracy,
        "covered": len(sections[-1]["correct"]) + len(sections[-1]["incorrect"]),
    }


def similar(path: str, minus: str, *plus: str) -> dict[str, object]:
    """Give the ten nearest words."""
    nearest = load(path).most_similar(positive=list(plus), negative=[minus])
    return {"neighbors": [{"word": word, "similarity": cosine} for word, cosine in nearest]}


COMMANDS: dict[str, Callable[..., dict[str, object]]] = {
    "train": train,
    "dump": dump,
    "evaluate": evaluate,
    "similar": similar,
}

if __name__ == "__main__":
    print(json.dumps(COMMANDS[sys.argv[1]](*sys.argv[2:])))
