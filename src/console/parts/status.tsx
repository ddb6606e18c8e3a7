// The small parts that say how something stands: a time, a cluster's state, an answer.

import type { VNode } from 'preact';
import type { ClusterSummary } from '../../api/admin.ts';
import type { DrainInfo } from '../../api/names.ts';
import type { Explanation } from '../../api/reports.ts';
import { formatDuration, parseDuration } from '../../base/time.ts';
import { serverNow } from '../session.ts';
import { Badge, type Tone } from './layout.tsx';

const MINUTE_MS = 60_000;

// These are drawn inside `<Loaded>`, which draws them again every second.

/** Shows a time in UTC, in a form that one click selects and that the filter of events reads, and then its age. */
export function When({ time }: { time: string | null }): VNode {
  if (time === null) return <span>never</span>;
  return (
    <span>
      <time class="clock" dateTime={time}>
        {time.replace(/\.\d+Z$/, 'Z')}
      </time>{' '}
      <span class="age">{`(${formatDuration(serverNow() - Date.parse(time))} ago)`}</span>
    </span>
  );
}

export function TimeLeft({ until }: { until: string }): VNode {
  const leftMs = Date.parse(until) - serverNow();
  const whole = formatDuration(leftMs);
  // With one unit, a drain of two hours would say "1h" as soon as it began.
  const restMs = leftMs - parseDuration(whole);
  const text = restMs >= MINUTE_MS ? `${whole} ${formatDuration(restMs)}` : whole;
  return <time dateTime={until} title={until}>{`another ${text}`}</time>;
}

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
export function DrainTerms({ drain: { since, until, reason } }: { drain: DrainInfo }): VNode {
  return (
    <>
      {since && (
        <>
          since <When time={since} />,{' '}
        </>
      )}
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

const RECORD_TYPES = ['A', 'AAAA', 'SRV', 'CNAME', 'PTR', 'TXT', 'MX', 'NS', 'SOA', 'HTTPS'];

/** The menu of types, with room for any other that an address names. */
export function typeOptions(chosen: string): string[] {
  return RECORD_TYPES.includes(chosen) ? RECORD_TYPES : [...RECORD_TYPES, chosen];
}

const TONES: Readonly<Record<Explanation['outcome'], Tone>> = {
  answered: 'good',
  'no-record': 'warn',
  'no-name': 'warn',
  failed: 'bad',
};

export function StatusBadge({ status, outcome }: Pick<Explanation, 'status' | 'outcome'>): VNode {
  return <Badge tone={TONES[outcome]}>{outcome === 'no-record' ? `${status}, no record` : status}</Badge>;
}
