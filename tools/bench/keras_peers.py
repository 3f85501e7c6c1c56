"""The papers' networks in Keras, with their batches ready in memory."""

import functools
import os
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from tools.bench import melt_problem
from tools.bench.measure import Measured, Setup, peak_gb, timed
from tools.bench.problem import (
    CHANNELS,
    CHECKED_STEPS,
    FORECASTS,
    GRID,
    LEAK,
    RATE,
    Problem,
    first_weights,
    on_whole_grid,
    steps_of,
    window_of,
)

PAPER_EPOCHS = 630  # the fewest that any of the paper's melt networks needed


def _masked_rmse(maps: Any, forecast: Any) -> Any:
    known = ops.cast(~ops.isnan(maps), "float32")
    return ops.sqrt(ops.sum(ops.square((forecast - ops.nan_to_num(maps)) * known), 1) / ops.sum(known, 1))


def _model(setup: Setup, name: str, policy: str, way: str, ocean: np.ndarray) -> keras.Model:
    keras.mixed_precision.set_global_policy(policy)
    recurrent = window_of(name) > 1
    source = keras.Input((12, *GRID, CHANNELS) if recurrent else (*GRID, CHANNELS), dtype=policy.rpartition("_")[2])
    leaky = functools.partial(ops.leaky_relu, negative_slope=LEAK)
    weighted = [(layers.ConvLSTM2D if recurrent else layers.Conv2D)(8, 5, padding="same")]
    weighted += [layers.Conv2D(128, 5), layers.Conv2D(32, 5, activation="relu"), layers.Dense(256, leaky)]
    weighted += [layers.Dense(np.prod(GRID).item()), *(layers.Dense(n, leaky) for n in (128, 32, 8)), layers.Dense(1)]
    maps = weighted[0](source)
    for layer in weighted[1:3]:
        maps = layer(layers.ReLU()(layers.MaxPool2D(4)(maps)))
    extent = root = weighted[3](layers.Flatten()(maps))
    for layer in weighted[5:]:
        extent = layer(extent)
    model = keras.Model(source, (weighted[4](root), extent))

    saved = first_weights(setup, name)
    for layer, kernel, bias in zip(weighted, saved[::2], saved[1::2], strict=True):
        if layer is weighted[4]:
            kernel, bias = on_whole_grid(kernel, ocean), on_whole_grid(bias, ocean)
        kernel = kernel.transpose(2, 3, 1, 0) if kernel.ndim == 4 else kernel.T
        layer.set_weights(
            [*(np.split(kernel, [CHANNELS], 2) if isinstance(layer, layers.ConvLSTM2D) else [kernel]), bias]
        )
    model.compile(keras.optimizers.Adam(RATE, epsilon=1e-8), (_masked_rmse, "mse"), jit_compile=way == "xla")
    return model


def _ready(model: keras.Model, windows: np.ndarray) -> tf.Tensor:
    return tf.cast(windows.reshape(-1, *model.input_shape[1:]), model.input.dtype)


def train(setup: Setup, name: str, size: str, policy: str, way: str) -> Measured:
    batch, problem = int(size), Problem.generated()
    model, (windows, maps, extents) = _model(setup, name, policy, way, problem.ocean), problem.batch(name, batch)
    batches = tf.data.Dataset.from_tensors((_ready(model, windows), (maps, extents)))
    forecast = model.predict(batches, verbose=0)[0].astype(np.float32)[:, problem.ocean]
    warming, history = timed(lambda: model.fit(batches, epochs=CHECKED_STEPS, verbose=0, shuffle=False))
    steps = steps_of(name, batch, setup)
    seconds, _ = timed(lambda: model.fit(batches.repeat(steps), verbose=0, shuffle=False))
    losses = np.array(history.history["loss"])
    answers = {"forecast": forecast, "fall in loss": losses[0] - losses[1:]}
    return Measured([seconds / steps / batch], answers, {"first steps, s": warming, "peak GB": peak_gb()})


def hindcast(setup: Setup, policy: str, way: str) -> Measured:
    problem = Problem.generated()
    model = _model(setup, "multitask_convlstm", policy, way, problem.ocean)
    windows = _ready(model, problem.batch("multitask_convlstm", FORECASTS)[0])
    runs = []
    for batch in (1, 4):  # small batches suit a CPU's cache
        batches = (
            tf.data.Dataset.from_tensor_slices(windows).batch(batch * (1 if setup.device == "cpu" else 12)).cache()
        )
        model.predict(batches.take(1), verbose=0)
        runs.append(timed(lambda batches=batches: model.predict(batches, verbose=0)[0]))  # type: ignore[misc]
    seconds, forecast = min(runs, key=lambda run: run[0])
    return Measured([seconds], {"forecast": forecast.astype(np.float32)[:, problem.ocean]}, {"peak GB": peak_gb()})


def melt_train(setup: Setup) -> Measured:
    """The paper's network and schedule, in the faster of the two ways to run it, with each epoch as one call."""
    maps, melt, trained = melt_problem.generated()
    maps -= maps[trained].mean(axis=0)
    maps /= maps[trained].std(axis=0)
    mean, spread = melt[trained].mean(), melt[trained].std()
    scaled = ((melt - mean) / spread).astype(np.float32)
    batches = tf.data.Dataset.from_tensor_slices((maps[trained], scaled[trained])).shuffle(len(maps), seed=0)
    batches = batches.batch(30, drop_remainder=True).cache().shuffle(len(maps), seed=0)
    watched = tf.data.Dataset.from_tensors((maps[~trained], scaled[~trained]))

    def fitted(epochs: int, xla: bool) -> tuple[float, Any]:
        keras.utils.set_random_seed(0)
        small, kinks = keras.initializers.RandomNormal(0, 1e-5), keras.initializers.Constant([1.0, 0.3, -0.3, -1.0])
        hidden = layers.Dense(4, "relu", True, small, kinks, kernel_regularizer=keras.regularizers.L2(1.0))
        output = layers.Dense(
            1, kernel_initializer=keras.initializers.Constant(0.4), bias_initializer=keras.initializers.Constant(-0.7)
        )
        model = keras.Sequential([keras.Input(maps.shape[1:]), hidden, output])
        model.compile(
            keras.optimizers.Adam(1e-5), "mse", metrics=["mse"], jit_compile=xla, steps_per_execution=len(batches)
        )
        model.fit(batches, validation_data=watched, verbose=0, shuffle=False)
        return timed(lambda: model.fit(batches, validation_data=watched, epochs=epochs, verbose=0, shuffle=False))

    xla = min((False, True), key=lambda xla: fitted(5, xla)[0])
    seconds, history = fitted(PAPER_EPOCHS, xla)
    errors = np.sqrt(history.history["val_mse"]) * spread
    notes = {"XLA": xla, "best epoch": errors.argmin() + 1, "error, Gt/yr": errors.min()}
    return Measured([seconds], {"error": errors.min()}, notes)
