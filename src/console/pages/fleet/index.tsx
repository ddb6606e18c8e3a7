import type { VNode } from 'preact';
import type { ClusterSummary } from '../../../api/admin.ts';
import type { Overview } from '../../../api/reports.ts';
import { unique } from '../../../base/lists.ts';
import { href, type Route } from '../../address-bar.ts';
import { BASE_URL, call } from '../../api.ts';
import { useCap } from '../../parts/capped.tsx';
import { EventList } from '../../parts/event-list.tsx';
import { Page, Section } from '../../parts/layout.tsx';
import { ClusterLink } from '../../parts/links.tsx';
import { Loaded } from '../../parts/loaded.tsx';
import { ClusterState, When } from '../../parts/status.tsx';
import { usePagedLoad } from '../../use-load.ts';
import { Attention } from './attention.tsx';
import { HealthGrid } from './grid.tsx';
import { Replicas } from './replicas.tsx';

const CARDS_AT_FIRST = 8;

function card(cluster: ClusterSummary): VNode {
  const { id, lastContact, warningCount } = cluster;
  return (
    <article class="card" aria-label={`Cluster ${id}`} key={id}>
      <h4>
        <ClusterLink id={id} /> <ClusterState cluster={cluster} />
      </h4>
      <div class="note">
        Last contact <When time={lastContact} />
        {warningCount > 0 && (
          <span class="warn">{warningCount === 1 ? ', 1 warning' : `, ${warningCount} warnings`}</span>
        )}
      </div>
    </article>
  );
}

function Region({ title, members }: { title: string; members: ClusterSummary[] }): VNode {
  const isTroubled = ({ stale, drained }: ClusterSummary): number => Number(stale || drained);
  const troubledFirst = members.toSorted((a, b) => isTroubled(b) - isTroubled(a));
  const { shown, toggle } = useCap(troubledFirst, CARDS_AT_FIRST);
  return (
    <div class="region">
      <h3>{title}</h3>
      <div class="cards">{shown.map(card)}</div>
      {toggle}
    </div>
  );
}

/** A cluster is listed under each region that it has nodes in. */
export function Regions({ clusters }: { clusters: ClusterSummary[] }): VNode {
  const names = unique(clusters.flatMap(({ regions }) => regions)).sort();
  const membersOf = (name: string): ClusterSummary[] => clusters.filter(({ regions }) => regions.includes(name));
  const unplaced = clusters.filter(({ regions }) => regions.length === 0);
  return (
    <Section title="Clusters" aside={<span class="note">{`${clusters.length} in all`}</span>}>
      <div class="regions">
        {names.map((name) => (
          <Region key={name} title={name} members={membersOf(name)} />
        ))}
        {unplaced.length > 0 && <Region title="No region" members={unplaced} />}
      </div>
    </Section>
  );
}

function FirstSteps(): VNode {
  const commands = [
    `export KUBEDOH_URL=${BASE_URL}`,
    'kubedoh tokens create --role push --cluster east > east.token',
    'kubedoh export --cluster east --token-file east.token',
  ];
  return (
    <Section title="No cluster has pushed yet">
      <p>With an admin token in KUBEDOH_TOKEN, this adds the cluster in your kubeconfig:</p>
      <pre>{commands.join('\n')}</pre>
      <p>To keep it up to date, install the Helm chart in that cluster.</p>
    </Section>
  );
}

function Fleet({ overview }: { overview: Overview }): VNode {
  if (overview.clusters.length === 0) return <FirstSteps />;
  return (
    <>
      <Attention overview={overview} />
      <div class="columns">
        <HealthGrid overview={overview} />
        <Section title="Recent events" aside={<a href={href('/events')}>All events</a>}>
          <EventList page={overview.recent} />
        </Section>
      </div>
      <Regions clusters={overview.clusters} />
      <Replicas replicas={overview.replicas} />
    </>
  );
}

export function FleetPage({ parameters: { page } }: Pick<Route, 'parameters'>): VNode {
  // Turning the grid's page leaves the rest in place, and the grid's own label says which page it has.
  const load = usePagedLoad([], page, () => call('overview', { page }));
  return (
    <Page title="Fleet">
      <Loaded load={load} what="the fleet">
        {(overview) => <Fleet overview={overview} />}
      </Loaded>
      {load.error && (
        <p>
          The <a href={href('/query')}>query page</a> does not need the Registry, so it may still work.
        </p>
      )}
    </Page>
  );
}
