"""Learns to tell two clouds of points apart, in about a second. It stands in for your training script."""

import argparse
import math
import random
import time


def make_points(rng: random.Random, count: int) -> list[tuple[list[float], int]]:
    labels = [rng.randrange(2) for _ in range(count)]
    return [([rng.gauss(label - 0.5, 0.6), rng.gauss(0, 3), 1.0], label) for label in labels]


def predict(weights: list[float], features: list[float]) -> float:
    score = sum(weight * feature for weight, feature in zip(weights, features, strict=True))
    return 0.5 + 0.5 * math.tanh(score / 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lr", type=float, default=0.1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=20)
    args = parser.parse_args()
    rng = random.Random(args.seed)
    held_out = make_points(rng, 200)
    weights = [rng.gauss(0, 0.3) for _ in range(3)]
    for step in range(1, args.steps + 1):
        batch, loss = make_points(rng, 16), 0.0
        for features, label in batch:
            chance = predict(weights, features)
            loss -= math.log(max(chance if label else 1 - chance, 1e-9)) / len(batch)
            weights = [w - args.lr * (chance - label) * x for w, x in zip(weights, features, strict=True)]
        right = sum(round(predict(weights, features)) == label for features, label in held_out)
        print(f"step {step}/{args.steps} loss={loss:.4f} val_acc={right / len(held_out):.3f}")
        time.sleep(0.04)


if __name__ == "__main__":
    main()
