import type { VNode } from 'preact';
import type { ReplicaInfo } from '../../../api/feed.ts';
import { formatDuration } from '../../../base/time.ts';
import { Capped } from '../../parts/capped.tsx';
import { Badge, Section } from '../../parts/layout.tsx';

const SHOWN_AT_FIRST = 12;

export function replicaItem({ name, site, transport, behindSeconds, isBehind }: ReplicaInfo): VNode {
  const lag = behindSeconds < 1 ? 'up to date' : `${formatDuration(behindSeconds * 1000)} behind`;
  return (
    <>
      <strong>{name}</strong> at {site} <Badge tone={isBehind ? 'bad' : 'good'}>{lag}</Badge>
      {transport === 'polling' && <span class="note"> It polls, because it has no WebSocket.</span>}
    </>
  );
}

/** Lists the proxies and name servers that keep a copy, with those that are furthest behind first. */
export function Replicas({ replicas }: { replicas: ReplicaInfo[] }): VNode | null {
  if (replicas.length === 0) return null;
  const worstFirst = replicas.toSorted((a, b) => Number(b.isBehind) - Number(a.isBehind));
  return (
    <Section title="Replicas" aside={<span class="note">{`${replicas.length} in all`}</span>}>
      <Capped items={worstFirst.map(replicaItem)} most={SHOWN_AT_FIRST} />
    </Section>
  );
}
