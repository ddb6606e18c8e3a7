import type { State } from './state.ts';

/** An owner's id may be a word like `constructor`, so a plain look-up could find what every object inherits. */
function own<Value>(record: Readonly<Record<string, Value>> | null, owner: string): Value | undefined {
  return record && Object.hasOwn(record, owner) ? record[owner] : undefined;
}

/** The manifests that keep an owner's blobs alive. */
function rootsOf(state: State, owner: string): Set<string> {
  const stored = state.storedOf(owner);
  const { pending, published } = state.get('publishing');
  const roots = [stored?.manifest, stored?.checkpoints[0]?.manifest, own(pending, owner)?.manifest];
  return new Set([...roots.filter((hash) => hash !== undefined), ...(own(published, owner) ?? [])]);
}

export function referencedKeys(state: State, owner: string): Set<string> {
  return new Set([...rootsOf(state, owner)].flatMap((hash) => state.blobs.keysOf(owner, hash)));
}

/** Runs a change that may let go of manifests, and starts the grace period of each that it does. */
export function releasing<Result>(state: State, owners: string[], change: () => Result): Result {
  const before = owners.map((owner) => [owner, rootsOf(state, owner)] as const);
  const result = change();
  for (const [owner, roots] of before) {
    const after = rootsOf(state, owner);
    for (const hash of roots) if (!after.has(hash)) state.blobs.retire(owner, hash);
  }
  return result;
}
