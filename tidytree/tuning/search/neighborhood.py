"""The random neighbor of a candidate in simulated annealing, with the draws of R's finetune."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import frozen

from tidytree.core.arrays import Floats
from tidytree.core.parameters.parameter import Parameter
from tidytree.core.rcompat.random import RandomStream
from tidytree.tuning.controls import AnnealControl
from tidytree.tuning.protocol import Candidate
from tidytree.tuning.search.iterative import encode_candidates

_PROPOSAL_COUNT = 500
_MAX_INTEGER_LEVEL_COUNT = 500
# Weights that span less than this are treated as equal.
_MIN_WEIGHT_RANGE = 1e-4


@frozen(eq=False)
class Neighborhood:
    """The moves of `parameters` that `control` permits, drawn from `stream`."""

    parameters: Sequence[Parameter]
    control: AnnealControl
    stream: RandomStream
    caller: str

    def draw_neighbor(self, current: Candidate, visited: Sequence[Candidate]) -> Candidate:
        """Return a candidate near `current`, preferring those that are far from `visited`."""
        numeric = [parameter for parameter in self.parameters if not parameter.values]
        values = dict(current)
        if reals := [parameter for parameter in numeric if not parameter.is_integer]:
            values |= self._move_reals(reals, current, visited)
        if integers := [parameter for parameter in numeric if parameter.is_integer]:
            values |= self._move_integers(integers, current, visited)
        if choices := [parameter for parameter in self.parameters if parameter.values]:
            pools = [[x for x in choice.values if x != current[choice.name]] for choice in choices]
            values |= self._flip_values(choices, pools, current)
        return frozendict(values)

    def _move_reals(
        self, parameters: Sequence[Parameter], current: Candidate, visited: Sequence[Candidate]
    ) -> dict[str, Any]:
        (center,) = encode_candidates(parameters, [current], self.caller)
        min_radius, max_radius = self.control.radius
        if len(parameters) == 1:
            offsets = -max_radius + 2 * max_radius * self.stream.draw_uniform(_PROPOSAL_COUNT)
            distinct = dict.fromkeys(np.clip(center + offsets, 0, 1).tolist())
            points = np.array(list(distinct)).reshape(-1, 1)
        else:
            normals = self.stream.draw_normal(_PROPOSAL_COUNT * len(parameters))
            directions = normals.reshape(-1, _PROPOSAL_COUNT).T
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
            uniforms = self.stream.draw_uniform(_PROPOSAL_COUNT)
            radii = min_radius + (max_radius - min_radius) * uniforms
            points = center + directions * radii[:, None]
            # No proposal may be inside if `current` is in a corner, or is outside the ranges.
            inside_mask = ((points >= 0) & (points <= 1)).all(axis=1)
            points = points[inside_mask] if inside_mask.any() else np.clip(points, 0, 1)
        point = points[self._draw_distant_index(parameters, points, visited)]
        return {
            parameter.name: parameter._from_unit_coordinates(coordinate, self.caller)[0]
            for parameter, coordinate in zip(parameters, point[:, None], strict=True)
        }

    def _move_integers(
        self, parameters: Sequence[Parameter], current: Candidate, visited: Sequence[Candidate]
    ) -> dict[str, Any]:
        pools = [self._list_nearby_integers(p, current[p.name]) for p in parameters]
        proposals = [self._flip_values(parameters, pools, current) for _ in range(_PROPOSAL_COUNT)]
        points = encode_candidates(parameters, proposals, self.caller)
        return proposals[self._draw_distant_index(parameters, points, visited)]

    def _list_nearby_integers(self, parameter: Parameter, value: int) -> list[int]:
        """List the other values of `parameter` within about a tenth of its range of `value`."""
        low, high = parameter._inverse_transform(parameter._get_bounds(self.caller))
        levels = parameter.value_seq(min(high - low + 1, _MAX_INTEGER_LEVEL_COUNT))
        return [level for level in levels if 0 < abs(level - value) <= (high - low) // 10 + 1]

    def _flip_values(
        self, parameters: Sequence[Parameter], pools: Sequence[Sequence[Any]], current: Candidate
    ) -> dict[str, Any]:
        """Replace each value of `current` with one from its pool, with probability ``flip``.

        If `parameters` are all that the search has, at least one is replaced.
        """
        uniforms = self.stream.draw_uniform(len(parameters)).tolist()
        indices = [index for index, uniform in enumerate(uniforms) if uniform <= self.control.flip]
        if not indices and len(parameters) == len(self.parameters):
            indices = [self.stream.draw_index(len(parameters))]
        values = {parameter.name: current[parameter.name] for parameter in parameters}
        for index in indices:
            parameter, pool = parameters[index], pools[index]
            # R skips the draw among one integer, but not that among one choice.
            if len(pool) == 1 and not parameter.values:
                values[parameter.name] = pool[0]
            elif pool:
                values[parameter.name] = pool[self.stream.draw_index(len(pool))]
        return values

    def _draw_distant_index(
        self, parameters: Sequence[Parameter], points: Floats, visited: Sequence[Candidate]
    ) -> int:
        """Draw a row of `points`, weighted by its squared distance to the nearest of `visited`."""
        differences = points[:, None] - encode_candidates(parameters, visited, self.caller)
        distances = np.sqrt((differences**2).sum(axis=2).min(axis=1))
        weights = (distances / (distances.max() or 1)) ** 2
        if np.ptp(weights) < _MIN_WEIGHT_RANGE:
            weights = np.full(len(points), 1 / len(points))
        return self.stream.draw_weighted_index(weights)
