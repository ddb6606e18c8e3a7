import type { VNode } from 'preact';
import type { ProbeInfo } from '../../api/probe-info.ts';
import { sightLines } from '../../api/probe-info.ts';
import { Badge, Section, Table } from './layout.tsx';
import { ClusterLink } from './links.tsx';

const VERDICT_TONES = { up: 'good', down: 'bad', none: 'plain' } as const;

function Verdict({ info: { verdict } }: { info: ProbeInfo }): VNode {
  return <Badge tone={VERDICT_TONES[verdict]}>{verdict === 'none' ? 'no verdict' : verdict}</Badge>;
}

export function probeItem(info: ProbeInfo): VNode {
  return (
    <>
      <Verdict info={info} /> <code>{info.probe}</code>{' '}
      {info.cluster && (
        <>
          of <ClusterLink id={info.cluster} />
        </>
      )}
      <div class="note">{sightLines(info).join('; ')}</div>
    </>
  );
}

export function Probes({ probes }: { probes: ProbeInfo[] }): VNode | null {
  if (probes.length === 0) return null;
  const rows = probes.map((info) => [
    info.cluster && <ClusterLink id={info.cluster} />,
    <code>{info.probe}</code>,
    <Verdict info={info} />,
    sightLines(info).map((line) => <div>{line}</div>),
  ]);
  return (
    <Section title="Probes">
      <Table titles={['Cluster', 'Probe', 'Verdict', 'Seen from']} rows={rows} most={10} />
    </Section>
  );
}
