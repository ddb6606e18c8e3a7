import type { VNode } from 'preact';
import type { ClusterSummary } from '../../../api/admin.ts';
import type { Overview } from '../../../api/reports.ts';
import { unique } from '../../../base/lists.ts';
import { Capped } from '../../parts/capped.tsx';
import { Badge, Section, type Tone } from '../../parts/layout.tsx';
import { ClusterLink, NameLink } from '../../parts/links.tsx';
import { probeItem } from '../../parts/probes.tsx';
import { ClusterState, DrainTerms, When } from '../../parts/status.tsx';
import { replicaItem } from './replicas.tsx';

const SHOWN_AT_FIRST = 5;

interface GroupProps {
  title: string;
  items: VNode[];
  total?: number;
  inline?: boolean;
}

function Group({ title, items, total = items.length, inline }: GroupProps): VNode | null {
  if (total === 0) return null;
  return (
    <div>
      <h3>{`${title} (${total.toLocaleString('en')})`}</h3>
      <Capped items={items} total={total} inline={inline} most={SHOWN_AT_FIRST} />
    </div>
  );
}

/** Counts one kind of trouble. `tone` is its colour when there is any. */
function Tile({ count, tone, one, many }: { count: number; tone: Tone; one: string; many: string }): VNode {
  return (
    <li class={count > 0 ? tone : 'good'}>
      <strong>{count.toLocaleString('en')}</strong> {count === 1 ? one : many}
    </li>
  );
}

function outOfService(cluster: ClusterSummary): VNode {
  const { id, stale, drain, lastContact } = cluster;
  return (
    <>
      <ClusterLink id={id} /> <ClusterState cluster={cluster} />{' '}
      {stale && (
        <>
          Its last contact was <When time={lastContact} />.{' '}
        </>
      )}
      {drain && (
        <>
          It is drained <DrainTerms drain={drain} />
        </>
      )}
    </>
  );
}

/** A refusal stops mattering once a later report has been accepted. */
function refusedPush({ id, lastRefusal, lastContact }: ClusterSummary): VNode[] {
  if (!lastRefusal || (lastContact && lastRefusal.time < lastContact)) return [];
  return [
    <>
      <ClusterLink id={id} />, <When time={lastRefusal.time} />: {lastRefusal.cause}
    </>,
  ];
}

function nameSince({ name, since }: { name: string; since: string | undefined }): VNode {
  return (
    <>
      <NameLink name={name} />{' '}
      {since && (
        <>
          since <When time={since} />
        </>
      )}
    </>
  );
}

function drainedNameItem({ name, cluster, ...drain }: Overview['drainedNames'][number]): VNode {
  return (
    <>
      <NameLink name={name} /> is drained in <ClusterLink id={cluster} /> <DrainTerms drain={drain} />
    </>
  );
}

function conflictItem({ object, message, clusters }: Overview['conflicts'][number]): VNode {
  return (
    <>
      <strong>{object}</strong>: {message}
      <Capped inline most={SHOWN_AT_FIRST} items={clusters.map((id) => <ClusterLink id={id} />)} />
    </>
  );
}

export function Attention({ overview }: { overview: Overview }): VNode {
  const { clusters, totals, downNames, downSince, vanishedNames, drainedNames, unzoned, conflicts, conflictCount } =
    overview;
  const stale = clusters.filter((cluster) => cluster.stale);
  const drained = clusters.filter((cluster) => cluster.drained);
  const troubled = unique([...stale, ...drained]);
  const refusals = clusters.flatMap(refusedPush);
  const warned = clusters.filter(({ warningCount }) => warningCount > 0);
  const behind = overview.replicas.filter(({ isBehind }) => isBehind);
  const lists = [troubled, behind, refusals, vanishedNames, drainedNames, unzoned];
  const counts = [totals.down, totals.degraded, conflictCount, overview.failingProbeCount];
  const isCalm = [...lists.map(({ length }) => length), ...counts].every((count) => count === 0);
  return (
    <Section title="Needs attention" aside={isCalm && <Badge tone="good">all healthy</Badge>}>
      <ul class="tiles">
        <Tile count={totals.down} tone="bad" one="name is down" many="names are down" />
        <Tile count={totals.degraded} tone="warn" one="name is degraded" many="names are degraded" />
        <Tile count={stale.length} tone="bad" one="cluster is stale" many="clusters are stale" />
        <Tile count={drained.length} tone="warn" one="cluster is drained" many="clusters are drained" />
        <Tile count={conflictCount} tone="warn" one="conflict" many="conflicts" />
      </ul>
      <div class="groups">
        <Group title="Stale or drained clusters" items={troubled.map(outOfService)} />
        <Group
          title="Names with no healthy cluster"
          total={totals.down}
          items={downNames.map((name) => nameSince({ name, since: downSince[name] }))}
        />
        <Group title="Names that no cluster has any more" items={vanishedNames.map(nameSince)} />
        <Group title="Drained names" items={drainedNames.map(drainedNameItem)} />
        <Group
          title="Hostnames that are not served"
          items={unzoned.map(({ cluster, message }) => (
            <>
              <ClusterLink id={cluster} />: {message}
            </>
          ))}
        />
        <Group
          title="Probes that fail"
          total={overview.failingProbeCount}
          items={overview.failingProbes.map(probeItem)}
        />
        <Group title="Pushes that were refused or held" items={refusals} />
        <Group title="Replicas that are behind" items={behind.map(replicaItem)} />
        <Group title="Conflicts" total={conflictCount} items={conflicts.map(conflictItem)} />
        <Group title="Clusters with warnings" inline items={warned.map(({ id }) => <ClusterLink id={id} />)} />
      </div>
    </Section>
  );
}
