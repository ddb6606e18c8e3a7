import type { VNode } from 'preact';
import type { ClusterSummary } from '../../api/admin.ts';
import type { DrainInfo } from '../../api/names.ts';
import { Badge } from './layout.tsx';
import { TimeLeft } from './time.tsx';

/** A cluster can be both stale and drained, and then has both badges. */
export function ClusterState({ cluster: { stale, drained } }: { cluster: ClusterSummary }): VNode {
  return (
    <span class="badges">
      {stale && <Badge tone="bad">stale</Badge>} {drained && <Badge tone="warn">drained</Badge>}
      {!stale && !drained && <Badge tone="good">active</Badge>}
    </span>
  );
}

/** Ends a sentence that begins "drained". */
export function DrainTerms({ drain: { until, reason } }: { drain: DrainInfo }): VNode {
  return (
    <>
      {until ? (
        <>
          for <TimeLeft until={until} />
        </>
      ) : (
        'with no time limit'
      )}
      {reason ? `: ${reason}` : '.'}
    </>
  );
}
