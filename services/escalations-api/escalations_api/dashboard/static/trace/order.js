// Keeps a unit's steps in the report's order when they are merged with other services' records by time.

import { ofStep } from "./moments.js";

/**
 * Gives each step's moment a `placedAt` that never runs backwards. A machine's own time can be before the hop
 * that brought the unit, or after the stop that its reject caused.
 * @param {{ at: string, recordedAt: string }[]} steps
 */
export function momentsOfSteps(steps) {
  let placedAt = 0;
  return steps.flatMap((step) => {
    placedAt = Math.max(placedAt, Math.min(Date.parse(step.at), Date.parse(step.recordedAt)));
    return [ofStep(step)].flat().map((moment) => (moment.at === step.at ? { ...moment, placedAt } : moment));
  });
}
