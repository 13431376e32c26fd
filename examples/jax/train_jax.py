"""Fits a line with JAX, on batches that are sharded over the devices of all processes."""

import os

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

TRUTH = np.array([1.0, -2.0, 3.0], dtype=np.float32)


def loss_of(weights: jax.Array, inputs: jax.Array) -> jax.Array:
    return ((inputs @ weights - inputs @ TRUTH) ** 2).mean()


def descend(weights: jax.Array, inputs: jax.Array) -> tuple[jax.Array, jax.Array]:
    loss, gradient = jax.value_and_grad(loss_of)(weights, inputs)
    return weights - 0.01 * gradient, loss


def main() -> None:
    # JAX finds the coordinator and this process's GPUs in the environment by itself.
    jax.distributed.initialize(
        num_processes=int(os.environ["JAX_NUM_PROCESSES"]),
        process_id=int(os.environ["JAX_PROCESS_ID"]),
    )
    rank, world_size = jax.process_index(), jax.process_count()
    mesh = Mesh(jax.devices(), ("batch",))
    sharded = NamedSharding(mesh, PartitionSpec("batch"))
    train_step = jax.jit(descend, out_shardings=NamedSharding(mesh, PartitionSpec()))

    random = np.random.default_rng(rank)
    weights = np.zeros(3, dtype=np.float32)
    for step in range(121):
        share = random.standard_normal((64 * jax.local_device_count(), 3), dtype=np.float32)
        weights, loss = train_step(weights, jax.make_array_from_process_local_data(sharded, share))
        if rank == 0 and step % 20 == 0:
            print(f"step {step} loss {float(loss):.4f}")

    print(f"rank {rank} of {world_size} on {jax.local_devices()[0]} learned {weights.tolist()}")
    jax.distributed.shutdown()


if __name__ == "__main__":
    main()
