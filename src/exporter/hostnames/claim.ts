import { inBatches, unique } from '../../base/lists.ts';
import { isWildcard } from '../../dns/hostname.ts';
import {
  HOST_PARENTS,
  HOSTNAMES,
  type HostRow,
  MAX_CLAIM_TEXT,
  markedParentsOf,
} from '../../snapshot/families/hostnames.ts';
import { ENDPOINTS_PER_ROW, MAX_OBJECT_CLAIM_BYTES } from '../../snapshot/limits.ts';
import type { Output } from '../kinds/kind.ts';
import { inMebibytes } from '../overflow.ts';

/** This is about what a row takes besides its key and values. */
const ROW_OVERHEAD_BYTES = 100;

/** An output takes the rows of one object, so this tells how much that object has claimed so far. */
const claimedBytes = new WeakMap<Output, number>();

/** Adds an object's claim to a hostname, which must be claimable. The claim's values must be in their stored form. */
export function emitClaim(output: Output, hostname: string, claim: HostRow): void {
  if (!takeRoom(output, hostname, claim)) return;
  const row: HostRow = {
    ...claim,
    object: storableText(claim.object),
    set: claim.set && storableText(claim.set),
    oneLabel: isWildcard(hostname) ? claim.oneLabel : undefined,
  };
  if (claim.values.length === 0) {
    output.row(HOSTNAMES, hostname, row);
    return;
  }
  for (const values of inBatches(unique(claim.values).sort(), ENDPOINTS_PER_ROW)) {
    output.row(HOSTNAMES, hostname, { ...row, values });
  }
  for (const parent of markedParentsOf(hostname)) output.row(HOST_PARENTS, parent, claim.namespace);
}

/** Says whether the object has room for one more claim. It warns of the first that does not fit. */
function takeRoom(output: Output, hostname: string, { values, backends = [] }: HostRow): boolean {
  const before = claimedBytes.get(output) ?? 0;
  if (before > MAX_OBJECT_CLAIM_BYTES) return false;
  const rows = 1 + markedParentsOf(hostname).length;
  const after =
    before + rows * (ROW_OVERHEAD_BYTES + hostname.length) + values.join().length + JSON.stringify(backends).length;
  claimedBytes.set(output, after);
  if (after <= MAX_OBJECT_CLAIM_BYTES) return true;
  const limit = inMebibytes(MAX_OBJECT_CLAIM_BYTES);
  output.warn(`too large: its hostnames from ${hostname} on are left out, because one object may claim only ${limit}`);
  return false;
}

/** Rows must be ASCII, and an object in a file may have any name. */
export function storableText(text: string): string {
  return text.slice(0, MAX_CLAIM_TEXT).replace(/[^ -~]/g, '?');
}
