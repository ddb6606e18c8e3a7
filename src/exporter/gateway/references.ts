import { z } from 'zod';
import { optionalList, optionalText } from '../kinds/fields.ts';
import { addOnTraits } from '../kinds/kind.ts';

// The Gateway API's objects point at each other with references, and a controller answers with conditions.

export const GATEWAY_GROUP = 'gateway.networking.k8s.io';

export const referenceShape = z.object({
  group: optionalText,
  kind: optionalText,
  namespace: optionalText,
  name: z.string(),
  sectionName: optionalText,
  port: z.number().nullish(),
});
type Reference = z.output<typeof referenceShape>;

/** In YAML that was written by hand, `True` without quotes is a boolean. */
export const conditionsShape = optionalList(z.object({ type: z.string(), status: z.union([z.string(), z.boolean()]) }));
type Conditions = z.output<typeof conditionsShape>;

/** A reference to a parent, with its defaults filled in. */
export interface ParentReference {
  group: string;
  kind: string;
  /** This is `<namespace>/<name>`. */
  key: string;
  /** The section and the port each narrow the parent's listeners. */
  section: string | undefined;
  port: number | undefined;
  /** This is set if the parent has accepted the route, but could not find or use one of its backends. */
  isUnresolved?: true;
  /** This is set if the route does not name the parent, and only asks for the default Gateways. */
  isByDefault?: true;
}

export function readParentReference(given: Reference, ownNamespace: string): ParentReference {
  return {
    group: given.group ?? GATEWAY_GROUP,
    kind: given.kind || 'Gateway',
    key: `${given.namespace || ownNamespace}/${given.name}`,
    section: given.sectionName || undefined,
    port: given.port ?? undefined,
  };
}

/** Gives what a controller has said of an object, which is `unknown` until it has said anything. */
export function verdictOf(conditions: Conditions): 'accepted' | 'refused' | 'unknown' {
  const isAccepted = conditionOf(conditions, 'Accepted');
  if (isAccepted === undefined) return 'unknown';
  return isAccepted ? 'accepted' : 'refused';
}

/** Gives nothing for a condition that is missing or unknown. */
export function conditionOf(conditions: Conditions, wanted: string): boolean | undefined {
  const status = conditions?.find(({ type }) => type === wanted)?.status;
  if (status === 'True' || status === true) return true;
  return status === 'False' || status === false ? false : undefined;
}

/**
 * Gives the parents that a route still asks for and that have accepted it. A status can outlive its reference, so
 * neither list is enough alone.
 */
export function agreedParents(wanted: ParentReference[], accepted: ParentReference[]): ParentReference[] {
  return wanted.flatMap((ours) =>
    accepted
      .filter((theirs) => areCompatible(ours, theirs))
      .map((theirs) => ({ ...theirs, section: ours.section ?? theirs.section, port: ours.port ?? theirs.port })),
  );
}

/** A controller may leave the section or the port out of a status, or add one, so only a different one disagrees. */
function areCompatible(a: ParentReference, b: ParentReference): boolean {
  const agree = (one: unknown, other: unknown): boolean => one === undefined || other === undefined || one === other;
  const isSameParent = a.group === b.group && a.kind === b.kind && a.key === b.key;
  return isSameParent && agree(a.section, b.section) && agree(a.port, b.port);
}

/** Every kind of the Gateway API has these traits. */
export const GATEWAY_API_KIND = addOnTraits('gateway', GATEWAY_GROUP);
