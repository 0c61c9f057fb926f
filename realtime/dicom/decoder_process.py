"""A program that decodes the pickled frames on its standard input, and pickles each result to its output.

It is run as a script, and imports nothing of the project, so that it starts quickly.
"""

import os
import pickle
import sys
from typing import Any

import numpy as np
from pydicom.encaps import encapsulate
from pydicom.pixels import get_decoder


def decode(syntax: str, encoded: bytes, options: dict[str, Any]) -> np.ndarray:
    return get_decoder(syntax).as_array(encapsulate([encoded]), **options)[0]


def main() -> None:
    with os.fdopen(os.dup(1), "wb") as results:
        os.dup2(2, 1)  # what a codec prints must not mix with the results
        while True:
            pickle.dump(decode(*pickle.load(sys.stdin.buffer)), results)
            results.flush()


if __name__ == "__main__":
    main()
