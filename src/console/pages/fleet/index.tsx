import type { VNode } from 'preact';
import type { Overview } from '../../../api/reports.ts';
import { BASE_URL, call } from '../../api.ts';
import { EventList } from '../../parts/event-list.tsx';
import { Page, Section } from '../../parts/layout.tsx';
import { Loaded } from '../../parts/loaded.tsx';
import { href, type Route } from '../../route.ts';
import { usePagedLoad } from '../../use-load.ts';
import { Attention } from './attention.tsx';
import { HealthGrid } from './grid.tsx';
import { Regions } from './regions.tsx';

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
