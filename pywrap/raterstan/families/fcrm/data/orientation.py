"""The direction of each trait. Rankings do not identify it, so keying or a convention does."""

from dataclasses import dataclass

import numpy as np

from raterstan.utils.arrays import FloatArray, IntArray, ParameterValues


@dataclass(frozen=True)
class TraitOrientation:
    """Finds and applies reflections. A reflection is one sign, +1 or -1, per trait."""

    item_trait: IntArray
    keying: FloatArray  # per statement: +1, -1, or 0 if not given
    is_tied: bool  # tasks shift all traits equally, so the traits can only be reflected jointly
    signed_parameter: str = "location"  # or "loading": the parameter whose sign keying gives

    @property
    def is_keyed(self) -> IntArray:
        """Whether each trait has a keyed statement."""
        return np.bincount(self.item_trait, np.abs(self.keying)) > 0

    @property
    def expected_signs(self) -> FloatArray:
        """Each statement's keying, or +1 on a trait without keyed statements."""
        return np.where(self.is_keyed[self.item_trait], self.keying, 1)

    def compute_agreement(self, values: FloatArray, reference: FloatArray) -> FloatArray:
        """Sum `values * reference` over each trait's statements, keeping any leading axes."""
        membership = np.eye(int(self.item_trait.max()) + 1)[self.item_trait]
        return (values * reference) @ membership

    def find_conventional_reflection(self, values: FloatArray) -> FloatArray:
        """Return the reflection that best matches `values` to `expected_signs`."""
        agreement = self.compute_agreement(values, self.expected_signs)
        return self._choose_signs(agreement, self.is_keyed if self.is_keyed.any() else True)

    def find_matching_reflection(self, values: FloatArray, reference: FloatArray) -> FloatArray:
        """Return the reflection that best matches locations or loadings to `reference`."""
        return self._choose_signs(self.compute_agreement(values, reference))

    def find_nearest_reflection(
        self, draws: ParameterValues, reference: ParameterValues
    ) -> FloatArray:
        """Return the reflection of each draw that is nearest `reference` in statements and persons.

        Locations alone are insufficient: if all are near 0, their signs vary between draws.
        """
        name, reference_trait = self.signed_parameter, reference["trait"].astype(np.float32)
        agreement = np.einsum("...nd,nd->...d", draws["trait"], reference_trait)
        return self._choose_signs(agreement + self.compute_agreement(draws[name], reference[name]))

    def apply_reflection(self, values: ParameterValues, signs: FloatArray) -> ParameterValues:
        """Reflect one point, or draws with one reflection each."""
        factors = {
            "trait": signs[..., None, :],
            self.signed_parameter: signs[..., self.item_trait],
            "trait_factor": signs[..., :, None],
            "correlation": signs[..., :, None] * signs[..., None, :],
            "task_difficulty": np.where((signs < 0).all(axis=-1, keepdims=True), -1, 1),
        }
        return {
            name: value * factors[name].astype(value.dtype) if name in factors else value
            for name, value in values.items()
        }

    def align_draws(self, draws: ParameterValues, reference: ParameterValues) -> ParameterValues:
        """Align each draw with `reference`, then orient all draws by the keying or convention."""
        signs = self.find_nearest_reflection(draws, reference)
        mean = (draws[self.signed_parameter] * signs[..., self.item_trait]).mean(axis=(0, 1))
        return self.apply_reflection(draws, signs * self.find_conventional_reflection(mean))

    def _choose_signs(self, agreement: FloatArray, is_pooled: IntArray | bool = True) -> FloatArray:
        """Tied traits share one sign: that of the agreement summed over the `is_pooled` traits."""
        if self.is_tied:
            total = (agreement * is_pooled).sum(axis=-1, keepdims=True)
            agreement = np.broadcast_to(total, agreement.shape)
        return np.where(agreement < 0, -1.0, 1.0)
