"""Fits the model of surfaces tiles to some maps, and writes its weights.

A released model never changes, since stored files need it. New weights are for a new version.

The search prefers what its model finds cheap, so the two are improved in turn. Each round describes
the maps at several sizes and headings with the model so far, and fits it to those descriptions.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.transform import Rotation
from scipy.special import expit

import pcsimp_ros
from pcsimp_ros import kernels
from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.codec import leaf_models, surfaces
from pcsimp_ros.codec.container import VERSION
from pcsimp_ros.codec.leaf_models import LeafModel
from pcsimp_ros.codec.samples import sample
from pcsimp_ros.codec.search_rules import USUAL_PRICE
from pcsimp_ros.settings import Settings

CELLS = 0.12, 0.2, 0.3, 0.45, 0.7, 1.0
"""The maps are described with cells of these sizes, in metres."""
EXAMPLES_A_SIZE = 250_000
"""Regions are drawn until a map has given so many decisions at one size, or has been used up."""
MOST_HEADINGS = 4
CONTEXTS = 6
"""An example is its bit, its output, so many contexts, and then its features."""
BATCH, EPOCHS = 4096, 3
LEARNING_RATE, MOMENTUM, MEMORY, DECAY = 0.01, 0.9, 0.999, 0.01
"""These are the constants of Adam with weight decay."""
UNITS = 16, 64, 64
"""The stored weights of the contexts, the inputs and the outputs are in these parts of one."""
LARGEST = np.iinfo(np.int8).max


class Batch(NamedTuple):
    """Some decisions, with a row of the matrices for each."""

    bits: Floats
    contexts: csr_array
    features: csr_array
    outputs: csr_array


def examples_of(xyz: Floats, model: LeafModel, rng: np.random.Generator) -> Iterator[Ints]:
    """Yields the decisions that describe parts of the map."""
    compiled = model.compiled()
    for cell in CELLS:
        count = 0
        for _ in range(MOST_HEADINGS):
            turned = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)).apply(xyz)
            regions = surfaces.regions(sample(turned + rng.random(3), cell, Settings(threads=1)))
            for number in rng.permutation(len(regions)):
                found = regions[number].search(USUAL_PRICE, compiled)
                examples = kernels.leaf_examples(found.rows, found.level, compiled)
                yield examples.astype(np.int16)
                count += len(examples)
                if count > EXAMPLES_A_SIZE:
                    break
            if count > EXAMPLES_A_SIZE / 2:
                break


def marks(places: Ints, width: int) -> csr_array:
    """Returns a matrix with a one at each of the places of each row that is not negative."""
    is_used = places >= 0
    starts = np.append(0, np.cumsum(is_used.sum(axis=1))).astype(np.int32)
    ones = np.ones(starts[-1], np.float32)
    return csr_array((ones, places[is_used].astype(np.int32), starts), (len(places), width))


def batches_of(examples: Ints, model: LeafModel, rng: np.random.Generator) -> Iterator[Batch]:
    """Yields the examples in shuffled batches."""
    for rows in np.array_split(rng.permutation(len(examples)), len(examples) // BATCH + 1):
        bits, outputs, contexts, features = np.split(examples[rows], [1, 2, 2 + CONTEXTS], axis=1)
        yield Batch(
            bits[:, 0].astype(np.float32),
            marks(contexts, len(model.weights)),
            marks(features, len(model.inputs)),
            marks(outputs, len(model.outputs)),
        )


def gradients_of(layers: list[Floats], batch: Batch) -> tuple[float, list[Floats]]:
    """Returns the mean bits that the batch takes, and how that changes with each weight."""
    weights, inputs, outputs = layers
    hidden = np.maximum(batch.features @ inputs, 0)
    leads = batch.outputs @ outputs
    logits = batch.contexts @ weights + np.einsum("ij,ij->i", hidden, leads)
    errors = (expit(logits) - batch.bits) / len(logits)
    bits = np.logaddexp(0, logits * (1 - 2 * batch.bits)).mean() / np.log(2)
    of_inputs = batch.features.T @ (errors[:, None] * leads * (hidden > 0))
    of_outputs = batch.outputs.T @ (errors[:, None] * hidden)
    return float(bits), [batch.contexts.T @ errors, of_inputs, of_outputs]


def fitted(model: LeafModel, examples: Ints, rng: np.random.Generator) -> LeafModel:
    """Returns the model after some passes of Adam over the examples."""
    stored = model.weights, model.inputs, model.outputs
    layers = [layer.astype(np.float32) / unit for layer, unit in zip(stored, UNITS, strict=True)]
    means = [np.zeros_like(layer) for layer in layers]
    squares = [np.zeros_like(layer) for layer in layers]
    batches = list(batches_of(examples, model, rng)) * EPOCHS
    costs = []
    for step, batch in enumerate(batches):
        bits, gradients = gradients_of(layers, batch)
        costs.append(bits)
        rate = LEARNING_RATE * (1 - step / len(batches))
        for layer, unit, gradient, mean, square in zip(
            layers, UNITS, gradients, means, squares, strict=True
        ):
            mean += (1 - MOMENTUM) * (gradient - mean)
            square += (1 - MEMORY) * (gradient**2 - square)
            spread = np.sqrt(square / (1 - MEMORY ** (step + 1))) + 1 / BATCH / LARGEST
            layer -= rate * (mean / spread + DECAY * layer)
            np.clip(layer, -LARGEST / unit, LARGEST / unit, out=layer)
    last_epoch = np.mean(costs[-len(costs) // EPOCHS :])
    print(f"{len(examples):,} decisions took {last_epoch:.4f} bits each, from {costs[0]:.4f}")
    weights, inputs, outputs = (
        np.rint(layer * unit).astype(np.int8) for layer, unit in zip(layers, UNITS, strict=True)
    )
    return model._replace(weights=weights, inputs=inputs, outputs=outputs)


def main() -> None:
    """Improves the package's own model on the maps that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", nargs="+", type=Path, help="clouds in metres, with z up")
    parser.add_argument("-o", "--output", required=True, type=Path, help="the .npz file to write")
    parser.add_argument("--rounds", type=int, default=3, help="how often to describe and fit")
    arguments = parser.parse_args()
    maps = [pcsimp_ros.read(path).xyz.astype(np.float64) for path in arguments.maps]
    model = leaf_models.stored(VERSION)
    rng = np.random.default_rng(0)
    for _ in range(arguments.rounds):
        examples = np.vstack([part for xyz in maps for part in examples_of(xyz, model, rng)])
        model = fitted(model, examples, rng)
    layers = {name: getattr(model, name) for name in ("weights", "inputs", "outputs")}
    np.savez_compressed(arguments.output, **layers)


if __name__ == "__main__":
    main()
