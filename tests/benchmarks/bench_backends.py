"""One step on variables of BERT-base's shapes, on the backend that KERAS_BACKEND names.

The peers are stock Keras 3, and torch.optim at its fastest or optax. They take turns.
"""

import statistics
import time

import keras
import numpy as np

import optcompat

OPTIONS = {"Adam": {}, "Nadam": {}, "RMSprop": {}, "SGD": {"momentum": 0.9}}
WIDTH, ROUNDS = 768, 7
LAYER = [(WIDTH, WIDTH)] * 4 + [(WIDTH, 4 * WIDTH), (4 * WIDTH, WIDTH), (4 * WIDTH,)]
SHAPES = [(30522, WIDTH), *12 * (LAYER + [(WIDTH,)] * 9)]


def filled(value):
    return [keras.ops.convert_to_tensor(np.full(shape, value, "float32")) for shape in SHAPES]


def built(optimizer):
    weights = [
        keras.Variable(start, name="kernel" if number else "embeddings")
        for number, start in enumerate(filled(1))
    ]
    optimizer.build(weights)
    return weights


def torch_steps(name, gradients):
    import torch

    def finished(step):
        return lambda: (step(), torch.cuda.is_available() and torch.cuda.synchronize())

    for package in (optcompat, keras.optimizers):
        weights = built(optimizer := getattr(package, name)(1e-3, **OPTIONS[name]))
        yield finished(torch.no_grad()(lambda o=optimizer, w=weights: o.apply(gradients, w)))
    parameters = filled(1)
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = gradient
    kernel = {"fused": True} if name in ("Adam", "SGD") else {"foreach": True}
    cls = getattr(torch.optim, "NAdam" if name == "Nadam" else name)
    yield finished(cls(parameters, 1e-3, **OPTIONS[name], **kernel).step)


def jax_steps(name, gradients):
    import jax
    import optax

    def stepping(function, *state):
        compiled, state = jax.jit(function, donate_argnums=(1, 2)), list(state)

        def step():
            state[:] = jax.block_until_ready(compiled(gradients, *state))

        return step

    for package in (optcompat, keras.optimizers):
        weights = built(optimizer := getattr(package, name)(1e-3, **OPTIONS[name]))
        values = ([variable.value for variable in some] for some in (weights, optimizer.variables))
        yield stepping(lambda g, w, s, o=optimizer: o.stateless_apply(s, g, w), *values)
    rule, start = getattr(optax, name.lower())(1e-3, **OPTIONS[name]), filled(1)

    def by_optax(g, w, s):
        changes, s = rule.update(g, s)
        return optax.apply_updates(w, changes), s

    yield stepping(by_optax, start, rule.init(start))


def main():
    steps_of = torch_steps if keras.backend.backend() == "torch" else jax_steps
    print("| Optimizer | optcompat, ms | Stock, ms | torch.optim or optax, ms | Gain |")
    for name in OPTIONS:
        steps, times = list(steps_of(name, filled(0.01))), [[], [], []]
        for _ in range(2 + ROUNDS):
            for step, own in zip(steps, times, strict=True):
                start = time.perf_counter()
                step()
                own.append(1e3 * (time.perf_counter() - start))
        ours, *peers = (statistics.median(own[2:]) for own in times)
        print(
            f"| {name} | {ours:.0f} | {peers[0]:.0f} | {peers[1]:.0f} | {min(peers) / ours:.2f}x |"
        )
        del steps


if __name__ == "__main__":
    main()
