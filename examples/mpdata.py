"""A malleable MPDATA solver: a cone carried round a periodic grid by a solid-body rotation.

    swhen run python mpdata.py --steps 2000 --output field.npy

Each step is a donor-cell pass, and a second with the velocity that undoes the first one's diffusion
(Smolarkiewicz, J. Comput. Phys. 54, 1984). Ranks own blocks of rows. No sum spans ranks, so the
field is the same to the last bit at any size.
"""

import argparse
import hashlib
import sys
import time

import numpy as np

from swhen.client.malleable import Malleable

MAX_COURANT = 0.25
EPSILON = 1e-15


class Solver:
    def __init__(self, comm, size, rows):
        self.comm = comm
        cells = (np.arange(size) + 0.5) / size
        x, y = cells[rows.start : rows.stop, None], cells[None, :]
        self.field = np.maximum(0, 4 - np.sqrt((x - 0.5) ** 2 + (y - 0.75) ** 2) * 4 / 0.15)

        # Courant numbers, with a halo: along axis 0 for each column, and along axis 1 for each row.
        speed = 2 * MAX_COURANT * (cells - 0.5)
        self.u = -speed.take(range(-1, size + 1), mode="wrap")[None, :]
        self.v = speed.take(range(rows.start - 1, rows.stop + 1), mode="wrap")[:, None]

    def advance(self):
        self.field -= outflow(self.with_halo(), self.u[:, 1:-1], self.v[1:-1])
        psi = self.with_halo()
        u, v = antidiffusive(psi, self.u, self.v), antidiffusive(psi.T, self.v.T, self.u.T).T
        self.field -= outflow(psi, u, v)

    def with_halo(self):
        psi = np.pad(self.field, 1, mode="wrap")
        before, after = ((self.comm.rank + side) % self.comm.size for side in (-1, 1))
        self.comm.Sendrecv(psi[1], before, recvbuf=psi[-1], source=after)
        self.comm.Sendrecv(psi[-2], after, recvbuf=psi[0], source=before)
        return psi

    def gather(self):
        """The whole field, on rank 0."""
        blocks = self.comm.gather(self.field)
        return np.concatenate(blocks) if blocks else None


def outflow(psi, u, v):
    """What each cell loses in a donor-cell pass, given the Courant numbers on its faces."""
    down = np.maximum(u, 0) * psi[:-1, 1:-1] + np.minimum(u, 0) * psi[1:, 1:-1]
    right = np.maximum(v, 0) * psi[1:-1, :-1] + np.minimum(v, 0) * psi[1:-1, 1:]
    return np.diff(down, axis=0) + np.diff(right, axis=1)


def antidiffusive(psi, u, v):
    """The corrective Courant numbers on the faces between rows."""
    u, v = u[:, 1:-1], (v[:-1] + v[1:]) / 2
    pairs = psi[:-1] + psi[1:]
    along = np.diff(psi[:, 1:-1], axis=0) / (pairs[:, 1:-1] + EPSILON)
    across = (pairs[:, 2:] - pairs[:, :-2]) / (pairs[:, 2:] + pairs[:, :-2] + EPSILON)
    return (abs(u) - u**2) * along - u * v * across / 2


def describe(field):
    digest = hashlib.sha256(field).hexdigest()[:16]
    return f"mass {field.sum():.6f}, peak {field.max():.4f}, SHA-256 {digest}"


def pretend(comm, seconds, serial):
    """Sleep as a larger problem would compute, if that share of it fell to rank 0 alone."""
    time.sleep(seconds * ((1 - serial) / comm.size + (serial if comm.rank == 0 else 0)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--size", type=int, default=512, help="cells along each side")
    parser.add_argument("--steps", type=int, default=1000, help="a full turn takes 4 pi x size")
    parser.add_argument("--output", help="a .npy file for the last field")
    parser.add_argument(
        "--pretend",
        type=float,
        nargs=2,
        metavar=("SECONDS", "SERIAL"),
        help="where nodes share their cores: sleep for a step that takes one node SECONDS, "
        "and of which the share SERIAL does not scale",
    )
    options = parser.parse_args()

    job = Malleable(options.steps)
    if options.size < job.comm.size:
        parser.error(f"--size must be at least {job.comm.size}, for a row to each rank")
    solver = Solver(job.comm, options.size, job.block(options.size))
    for _ in range(job.begin(solver.field), options.steps):
        solver.advance()
        if options.pretend:
            pretend(job.comm, *options.pretend)
        if job.sync(solver.field):
            sys.exit()  # Other ranks carry on from here.

    if (field := solver.gather()) is not None:
        print(f"after {options.steps} steps: {describe(field)}")
        if options.output:
            np.save(options.output, field)


if __name__ == "__main__":
    main()
