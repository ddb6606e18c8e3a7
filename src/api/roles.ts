import type { Role } from '../snapshot/catalog.ts';

export interface Grant {
  role: Role;
  /** The one cluster that a push token may push; for other roles, the home cluster. */
  cluster: string | null;
}

/** Says why a grant does not permit an action, or nothing if it does. */
export function denial(grant: Grant, needed: Role, cluster?: string): string | undefined {
  if (grant.role === 'admin' || (grant.role === 'view' && needed === 'query')) return undefined;
  if (grant.role !== needed) return `this needs a token with the role ${needed}, and yours has ${grant.role}`;
  if (needed === 'push' && grant.cluster !== cluster) return `this token may push only the cluster ${grant.cluster}`;
  return undefined;
}
