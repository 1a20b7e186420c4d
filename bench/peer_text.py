"""Drives scikit-learn and gensim on fastText lines, and prints a JSON object."""

import json
import sys
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray


def read(path: str) -> tuple[list[str], NDArray[np.str_]]:
    """Return the texts of a file, and the one label of each."""
    with open(path, encoding="utf-8", newline="\n") as file:
        lines = [line.rstrip("\n").partition(" ") for line in file]
    return [line[2] for line in lines], np.array([line[0] for line in lines])


def svm(features: str, train: str, *tests: str) -> dict[str, float]:
    """Fit LinearSVC on tf-idf of words or of runs such as 2-4, timed without starting Python."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    if features != "words":
        lengths = tuple(int(n) for n in features.split("-"))
        vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=lengths, sublinear_tf=True)
    start = time.process_time()
    model = make_pipeline(vectorizer, LinearSVC(random_state=1)).fit(*read(train))
    result = {"cpu_seconds": time.process_time() - start}
    return result | {
        f"accuracy_{i}": float(model.score(*read(test))) for i, test in enumerate(tests)
    }


def same_class(
    train: str, test: str, documents: NDArray[np.float64], queries: NDArray[np.float64]
) -> dict[str, float]:
    """Give the share of test texts whose nearest training text by cosine has their class."""
    documents = documents / np.maximum(np.linalg.norm(documents, axis=1, keepdims=True), 1e-30)
    nearest = (queries @ documents.T).argmax(axis=1)
    return {"same_class": float(np.mean(read(train)[1][nearest] == read(test)[1]))}


def search_gensim(train: str, test: str, epochs: str) -> dict[str, float]:
    """Search by the mean of gensim's vectors, trained at the settings of covey embed."""
    from gensim.models import Word2Vec
    from gensim.utils import simple_preprocess

    documents, queries = (
        [simple_preprocess(text, min_len=1) for text in read(path)[0]] for path in (train, test)
    )
    words = Word2Vec(documents, sg=1, alpha=0.05, epochs=int(epochs), workers=1, seed=1).wv

    def means(texts: list[list[str]]) -> NDArray[np.float64]:
        return np.array(
            [words.get_mean_vector(text or [""], pre_normalize=False) for text in texts]
        )

    return same_class(train, test, means(documents), means(queries))


def search_files(train: str, test: str, documents: str, queries: str) -> dict[str, float]:
    """Search by the vectors that covey predict wrote."""
    return same_class(
        train, test, *(np.loadtxt(path, delimiter=",", skiprows=1) for path in (documents, queries))
    )


COMMANDS: dict[str, Callable[..., dict[str, float]]] = {
    "svm": svm,
    "search-gensim": search_gensim,
    "search-files": search_files,
}

if __name__ == "__main__":
    print(json.dumps(COMMANDS[sys.argv[1]](*sys.argv[2:])))
