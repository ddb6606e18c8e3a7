import type { VNode } from 'preact';
import { href, type Route } from '../address-bar.ts';
import { Page } from '../parts/layout.tsx';
import { ClientsPage } from './clients.tsx';
import { ClusterPage } from './cluster.tsx';
import { EventsPage } from './events.tsx';
import { FleetPage } from './fleet/index.tsx';
import { NamePage } from './name.tsx';
import { QueryPage } from './query.tsx';
import { ServicesPage } from './services.tsx';

export const MENU = [
  { page: '', title: 'Fleet' },
  { page: 'query', title: 'Query' },
  { page: 'services', title: 'Services' },
  { page: 'events', title: 'Events' },
  { page: 'clients', title: 'Client set-ups' },
];

export function pageAt({ page, subject, parameters }: Route): VNode {
  if (page === '') return <FleetPage parameters={parameters} />;
  if (page === 'clusters' && subject) return <ClusterPage id={subject} />;
  if (page === 'names' && subject) return <NamePage name={subject} parameters={parameters} />;
  if (page === 'query') return <QueryPage parameters={parameters} />;
  if (page === 'events') return <EventsPage parameters={parameters} />;
  if (page === 'services') return <ServicesPage parameters={parameters} />;
  if (page === 'clients') return <ClientsPage parameters={parameters} />;
  return (
    <Page title="No such page">
      <p>
        The console has no page at this address. <a href={href('/')}>Go to the fleet.</a>
      </p>
    </Page>
  );
}
