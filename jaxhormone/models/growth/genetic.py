"""The paper's genetic search over shape and training."""

import jax
import numpy as np

from jaxhormone.models.growth.network import ITERATIONS, MOST_UNITS, Genes, Networks

POPULATION, REPLACED, ROUNDS = 200, 60, 5


def random_genes(random: np.random.Generator, count: int, rows: int) -> Genes:
    def log_uniform(low: float, high: float) -> np.ndarray:
        return np.exp(random.uniform(np.log(low), np.log(high), count))

    return Genes(
        first=random.integers(1, MOST_UNITS[0] + 1, count),
        second=random.integers(1, MOST_UNITS[1] + 1, count) * random.integers(2, size=count),
        conjugate=random.random(count) < 0.5,
        rate=log_uniform(0.01, 0.1),
        iterations=random.integers(ITERATIONS // 2, ITERATIONS + 1, count),
        decay=log_uniform(0.03, 5),
        # Chance correlations grow with the root of the number of rows.
        sparsity=log_uniform(0.15, 2.5) * rows**0.5,
    )


def architecture(genes: Genes, index: int, inputs: int) -> str:
    """As the paper writes it."""
    hidden = (str(x[index]) for x in (genes.first, genes.second) if x[index])
    return f"MLP {inputs}:{inputs}-{'-'.join(hidden)}-1:1"


def search(
    random: np.random.Generator,
    x: np.ndarray,
    y: np.ndarray,
    train: np.ndarray,
    validation: np.ndarray,
) -> tuple[Networks, np.ndarray]:
    """The last generation, best first, and each one's RMSE on the validation rows."""

    def generation(genes: Genes) -> tuple[Networks, np.ndarray]:
        networks = Networks.train(random, genes, x[train], y[train])
        errors = networks.predict(x[validation]) - y[validation]
        return networks, np.nan_to_num(np.sqrt(np.mean(errors**2, axis=1)), nan=np.inf)

    networks, scores = generation(random_genes(random, POPULATION, len(train)))
    for _ in range(ROUNDS):
        fit = np.argsort(scores)[:-REPLACED]
        parents, children = random.choice(fit, (2, REPLACED)), np.arange(REPLACED)
        inherited = (
            gene[parents[random.integers(2, size=REPLACED), children]] for gene in networks.genes
        )
        both = (networks.take(fit), scores[fit]), generation(Genes(*inherited))
        networks, scores = jax.tree.map(lambda *x: np.concatenate(x), *both)
    return networks.take(np.argsort(scores)), np.sort(scores)
