import { inBatches, unique } from '../../base/lists.ts';
import { isWildcard } from '../../dns/hostname.ts';
import { HOST_PARENTS, markedParentsOf } from '../../snapshot/families/host-parents.ts';
import { HOSTNAMES, type HostRow, MAX_CLAIM_TEXT } from '../../snapshot/families/hostnames.ts';
import { ENDPOINTS_PER_ROW } from '../../snapshot/limits.ts';
import type { Output } from '../kinds/kind.ts';

/** Adds an object's claim to a hostname, which must be claimable. The claim's values must be in their stored form. */
export function emitClaim(output: Output, hostname: string, claim: HostRow): void {
  const row: HostRow = {
    ...claim,
    object: storableText(claim.object),
    fault: claim.fault && storableText(claim.fault),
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

/** Rows must be ASCII, and an object in a file may have any name. */
function storableText(text: string): string {
  return text.slice(0, MAX_CLAIM_TEXT).replace(/[^ -~]/g, '?');
}
