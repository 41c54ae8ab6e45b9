"""The data block and the estimator of the forced-choice ranking programs."""

import numpy as np

from raterstan.core.stan_program import ChainInitialization, StanProgram
from raterstan.families.fcrm.data.model_data import FCRMData
from raterstan.families.fcrm.estimators.coordinates import SamplerCoordinates
from raterstan.families.fcrm.estimators.initialization import initialize_at_modes
from raterstan.inference.mcmc import MCMC
from raterstan.utils.progress import Progress


class FCRMProgram(StanProgram[FCRMData]):
    def build_design_data(self) -> dict[str, object]:
        """In the Stan data, `gap` denotes a distance and `width` a latitude of `EntryIndices`."""
        data, spec, indices = self.data, self.data.spec, self.data.indices
        dimensions = {"N": "persons", "D": "traits", "I": "statements"}
        sizes = {name: data.sizes[dimension] for name, dimension in dimensions.items()}
        codes = {"item_trait": indices.item_trait}
        distance_codes = {"person": indices.distance_person, "item": indices.distance_item}
        if spec.tasks:
            sizes["J"], distance_codes["task"] = data.sizes["tasks"], indices.distance_task
        if spec.is_dominance:
            sizes["C"], codes["item_set"] = int(data.item_set.max()) + 1, data.item_set
            for role, code in distance_codes.items():
                codes[f"entry_{role}"] = code[indices.entry_distance]
        else:
            sizes["G"], codes["entry_gap"] = len(indices.distance_item), indices.entry_distance
            codes |= {f"gap_{role}": code for role, code in distance_codes.items()}
        if "discrimination" in data.parameters:
            sizes["A"] = int(indices.item_discrimination.max()) + 1
            codes["item_slope"] = indices.item_discrimination
        if spec.leniency:
            sizes |= {"K": data.sizes["raters"], "W": len(indices.latitude_item)}
            codes |= {"width_item": indices.latitude_item, "entry_width": indices.entry_latitude}
            leniency_key = "width_pair" if spec.leniency == "random" else "width_rater"
            codes[leniency_key] = indices.latitude_leniency
        if spec.leniency == "random":
            sizes["P"], codes["pair_rater"] = len(data.pairs.rater), data.pairs.rater
        one_based_codes = {name: code + 1 for name, code in codes.items()}
        coordinate_data = SamplerCoordinates.from_identity(data).build_stan_data()
        return {**sizes, **one_based_codes, **data.rankings.build_stan_data(), **coordinate_data}

    def initialize_chains(
        self, chain_count: int, rng: np.random.Generator, progress: Progress
    ) -> ChainInitialization:
        return initialize_at_modes(self.data, chain_count, rng, progress)


class FCRMSampler(MCMC[FCRMData]):
    program_class = FCRMProgram
