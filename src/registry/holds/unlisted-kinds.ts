import { ENDPOINT_SLICES_TAG } from '../../snapshot/counts.ts';
import type { HoldReason, Push } from './holds.ts';

/** A kind whose absence from a file takes names away. */
interface GuardedKind {
  tag: string;
  /** Says what the push loses without the kind, or nothing if it is no reason for a hold. */
  lossIn(push: Push): string | undefined;
}

const GUARDED_KINDS: readonly GuardedKind[] = [
  {
    tag: ENDPOINT_SLICES_TAG,
    lossIn({ before, after }) {
      if (!before?.counts.endpoints || !after.counts.services) return undefined;
      return 'has Services but no EndpointSlices, which would delete every stored endpoint';
    },
  },
];

/** Objects to a push from a file that leaves out a whole kind on which stored names depend. */
export const UNLISTED_KINDS: HoldReason = {
  name: 'kinds',

  objectionTo(_state, _cluster, push) {
    const losses = GUARDED_KINDS.flatMap(({ tag, lossIn }) => {
      const loss = push.unlisted.includes(tag) && lossIn(push);
      return loss ? [{ tag, loss }] : [];
    });
    if (losses.length === 0) return undefined;
    const tags = losses.map(({ tag }) => tag);
    return {
      loss: losses.map(({ loss }) => loss).join(' and '),
      evidence: tags.join(),
      repeats: (evidence) => tags.every((tag) => evidence.split(',').includes(tag)),
    };
  },
};
