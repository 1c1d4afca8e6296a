"""Coordinates in which the drug's likelihood is nearer to Gaussian.

Data often fix the sum of the two volumes but not their split, which is a curved ridge in their
logs. The log of the sum and the log of the ratio straighten it, and keep volumes of probability.
"""

from typing import Any, NamedTuple

import numpy as np

from jaxhormone.models.pkpd.model import Model


class Straightening(NamedTuple):
    """Of offsets along a last axis, in NumPy or JAX. `central` and `peripheral` mark the volumes,
    and are zero in a stage without them. `ratio` is that of their centres, as a log.
    """

    central: np.ndarray
    peripheral: np.ndarray
    ratio: Any

    @classmethod
    def of(cls, model: Model) -> "Straightening":
        central, peripheral = (
            np.float32(model.structure.names == np.array(x)) for x in ("vc", "vt")
        )
        return cls(central, peripheral, model.centres @ (peripheral - central))  # type: ignore[arg-type]

    def _rise(self, split: Any) -> Any:
        maths = split.__array_namespace__()
        return maths.logaddexp(self.ratio + split, 0.0) - maths.logaddexp(self.ratio, 0.0)

    def straighten(self, offsets: Any) -> Any:
        central, peripheral = offsets @ self.central[:, None], offsets @ self.peripheral[:, None]
        return offsets + self._rise(peripheral - central) * self.central - central * self.peripheral

    def bend(self, straight: Any) -> Any:
        rise = self._rise(straight @ self.peripheral[:, None])
        central = straight @ self.central[:, None] - rise
        return straight - rise * self.central + central * self.peripheral

    def jacobian(self, offsets: Any) -> Any:
        """Of `straighten`."""
        split = self.ratio + offsets @ (self.peripheral - self.central)
        share = (1 + split.__array_namespace__().tanh(split / 2))[..., None, None] / 2
        shear = np.eye(len(self.central), dtype="f") - np.outer(self.peripheral, self.central)
        return shear + share * np.outer(self.central, self.peripheral - self.central)
