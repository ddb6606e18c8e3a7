import type { VNode } from 'preact';
import type { ClusterDetail } from '../../api/admin.ts';
import { exactDuration } from '../../base/time.ts';
import { href } from '../address-bar.ts';
import { call } from '../api.ts';
import { Capped } from '../parts/capped.tsx';
import { type Drains, useDrains } from '../parts/drain.tsx';
import { LatestEvents } from '../parts/event-list.tsx';
import { Facts, Page, Section } from '../parts/layout.tsx';
import { NameLink } from '../parts/links.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { ClusterState, DrainTerms, When } from '../parts/status.tsx';
import { useLoad } from '../use-load.ts';

const SHOWN_AT_FIRST = 10;

interface Props {
  cluster: ClusterDetail;
  drains: Drains;
}

function Status({ cluster, drains }: Props): VNode {
  const { id, stale, drain, lastRefusal, counts } = cluster;
  const facts = {
    'Last contact': <When time={cluster.lastContact} />,
    'Reports every': exactDuration(cluster.intervalSeconds * 1000),
    'Last change': <When time={cluster.changedAt} />,
    Revision: cluster.revision,
    Watcher: cluster.watcher,
    Regions: cluster.regions.join(', '),
    Zones: cluster.zones.join(', '),
    Network: cluster.network,
    Domains: cluster.domains.join(', '),
    // A token that is limited to namespaces is given no counts.
    Services: counts.services && `${counts.services} (${counts.exports ?? 0} exported)`,
    Endpoints: counts.endpoints,
    Pods: counts.pods,
  };
  const aside = (
    <>
      <ClusterState cluster={cluster} />
      {drains.button({ verb: drain ? 'Undrain' : 'Drain', cluster: id })}
    </>
  );
  return (
    <Section title="Status" aside={aside}>
      {stale && (
        <p class="notice bad">
          It has been silent since <When time={cluster.lastContact} />, so shared names prefer the other clusters.
        </p>
      )}
      {drain && (
        <p class="notice warn">
          It is drained <DrainTerms drain={drain} />
        </p>
      )}
      <Facts facts={facts} />
      {lastRefusal && (
        <p>
          A push was last refused or held <When time={lastRefusal.time} />: {lastRefusal.cause}
        </p>
      )}
      <ul class="words">
        <li>
          <a href={href('/services', { cluster: id })}>Its services</a>
        </li>
        <li>
          <a href={href('/query', { cluster: id })}>Ask as a client in it</a>
        </li>
        <li>
          <a href={href('/clients', { cluster: id })}>Set up a client in it</a>
        </li>
      </ul>
    </Section>
  );
}

function DrainedNames({ cluster: { id, drainedNames }, drains }: Props): VNode | null {
  if (drainedNames.length === 0) return null;
  const items = drainedNames.map(({ name, ...drain }) => (
    <>
      <NameLink name={name} /> is drained <DrainTerms drain={drain} />{' '}
      {drains.button({ verb: 'Undrain', cluster: id, name })}
    </>
  ));
  return (
    <Section title="Drained names">
      <Capped items={items} most={SHOWN_AT_FIRST} />
    </Section>
  );
}

function Warnings({ cluster: { warnings, warningCount } }: Pick<Props, 'cluster'>): VNode | null {
  if (warningCount === 0) return null;
  const items = warnings.map(({ object, message }) => (
    <>
      <strong>{object}</strong>: {message}
    </>
  ));
  return (
    <Section title="Warnings">
      <Capped items={items} total={warningCount} most={SHOWN_AT_FIRST} />
    </Section>
  );
}

export function ClusterPage({ id }: { id: string }): VNode {
  const load = useLoad([id], () => call('showCluster', { cluster: id }));
  const drains = useDrains();
  return (
    <Page title={`Cluster ${id}`}>
      {drains.outlet}
      <Loaded load={load} what="the cluster">
        {(cluster) => (
          <>
            <Status cluster={cluster} drains={drains} />
            <DrainedNames cluster={cluster} drains={drains} />
            <Warnings cluster={cluster} />
          </>
        )}
      </Loaded>
      <LatestEvents cluster={id} />
    </Page>
  );
}
