import { DEFAULT_PRIORITY, DEFAULT_WEIGHT, type Policy } from '../shared-service.ts';

interface Ranked {
  priority?: number | undefined;
  weight?: number | undefined;
}

/** Warns of a weight or a priority that none of the policies in force reads. A default value is never warned of. */
export function ignoredRanks(
  { priority = DEFAULT_PRIORITY, weight = DEFAULT_WEIGHT }: Ranked,
  name: string,
  inForce: Policy[],
): string[] {
  const ranks = [
    { annotation: 'kubedoh/weight', isSet: weight !== DEFAULT_WEIGHT, policy: 'weighted' },
    { annotation: 'kubedoh/priority', isSet: priority !== DEFAULT_PRIORITY, policy: 'failover' },
  ] as const;
  return ranks
    .filter(({ isSet, policy }) => isSet && !inForce.includes(policy))
    .map(({ annotation, policy }) => {
      if (inForce.length === 0) return `its ${annotation} is ignored, because no policy applies to ${name}`;
      const remedy = `set kubedoh/policy: ${policy} in every cluster`;
      return `its ${annotation} is ignored, because the policy of ${name} is ${inForce[0]}: ${remedy}`;
    });
}
