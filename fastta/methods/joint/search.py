"""Finding each image's nearest neighbours: exactly among thousands, approximately among more."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastta.core.tensors import product
from fastta.methods.joint.graph import Neighbours

# An exact search of more images than this, by as many, is slower than building an index.
EXACT_LIMITS = {"cpu": 15_000, "cuda": 500_000}
BLOCK_ELEMENTS = 2**22  # of the cosines that are held at once
QUERIES_AT_ONCE = 8192  # Faiss builds a table of 10 kB for each
CELLS_SEARCHED = 8
SHORTLIST = 3  # times the neighbours wanted


def find_neighbours(embedding: Tensor, count: int, queries: Tensor | None = None) -> Neighbours:
    """The `count` rows of `embedding` nearest to each query, or to each of its own other rows."""
    among_themselves = queries is None
    queries = embedding if queries is None else queries
    limit = EXACT_LIMITS.get(embedding.device.type, EXACT_LIMITS["cpu"])
    search = _exact if min(len(embedding), len(queries)) <= limit else _approximate
    cosines, indices = search(embedding, queries, min(count + among_themselves, len(embedding)))
    if among_themselves and len(embedding):
        # Drop each row itself, or its last neighbour if the search missed it.
        is_self = indices == torch.arange(len(indices), device=indices.device)[:, None]
        others = is_self.to(torch.uint8).argsort(dim=1, stable=True)[:, :-1]
        cosines, indices = cosines.gather(1, others), indices.gather(1, others)
    return Neighbours(indices, cosines.clamp(0, 1))


def _exact(embedding: Tensor, queries: Tensor, count: int) -> tuple[Tensor, Tensor]:
    blocks = queries.split(max(BLOCK_ELEMENTS // max(len(embedding), 1), 256))
    found = [product(block, embedding).topk(count) for block in blocks]
    return torch.cat([part.values for part in found]), torch.cat([part.indices for part in found])


def _approximate(embedding: Tensor, queries: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Faiss shortlists by 4-bit codes in the nearest of √N cells, and then ranks by cosine."""
    import faiss  # slow to import

    rows, asked = embedding.cpu().numpy(), queries.cpu().numpy()
    dim, cells = rows.shape[1], math.isqrt(len(rows))
    recipe = f"IVF{cells},PQ{dim // math.gcd(dim, 4)}x4fs,RFlat"
    index: Any = faiss.index_factory(dim, recipe, faiss.METRIC_INNER_PRODUCT)
    faiss.extract_index_ivf(index).nprobe, index.k_factor = CELLS_SEARCHED, SHORTLIST
    index.train(rows[: 40 * cells])  # a random sample, since points are ordered by their hashes
    index.add(rows)
    starts = range(0, len(asked), QUERIES_AT_ONCE)
    found = [index.search(asked[start : start + QUERIES_AT_ONCE], count) for start in starts]
    cosines, indices = (torch.from_numpy(np.concatenate(p)) for p in zip(*found, strict=True))
    # If the cells hold too few rows, the other places get index −1 and a hugely low cosine.
    return cosines.to(embedding.device), indices.clamp(min=0).to(embedding.device)
