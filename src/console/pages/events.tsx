import type { VNode } from 'preact';
import type { EventPage } from '../../api/reports.ts';
import { go, href, type Route } from '../address-bar.ts';
import { call } from '../api.ts';
import { EventList } from '../parts/event-list.tsx';
import { ClusterField, Form, TextField } from '../parts/fields.tsx';
import { Page, Section } from '../parts/layout.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { useDraft } from '../use-input.ts';
import { useLoad } from '../use-load.ts';

const PAGE_SIZE = 50;

/** There is no total, because the Registry would have to read every event to count the matches. */
function extentOf({ events, next }: EventPage): string {
  if (events.length === 0) return '';
  const count = events.length === 1 ? '1 event' : `${events.length} events`;
  return next ? `${count}, newest first` : `${count}, and none older`;
}

export function EventsPage({ parameters: { name = '', cluster = '', after } }: Pick<Route, 'parameters'>): VNode {
  const [draftName, setDraftName] = useDraft(name);
  const load = useLoad([name, cluster, after], () =>
    call('listEvents', { name, cluster, after, order: 'newest', limit: PAGE_SIZE }),
  );
  const filter = (id: string): void => go(href('/events', { name: draftName.trim(), cluster: id }));
  return (
    <Page title="Events">
      <Section>
        <Form onSubmit={() => filter(cluster)}>
          <TextField label="Name" placeholder="web.shop, or a hostname" value={draftName} onChange={setDraftName} />
          <ClusterField label="Cluster" none="All" value={cluster} onChange={filter} />
          <button type="submit">Filter</button>
        </Form>
        <Loaded load={load} what="the events">
          {(page) => (
            <>
              <EventList page={page} />
              <div class="pager">
                <span class="note">{extentOf(page)}</span>
                {after && <a href={href('/events', { name, cluster })}>Newest</a>}
                {page.next && <a href={href('/events', { name, cluster, after: page.next })}>Older</a>}
              </div>
            </>
          )}
        </Loaded>
      </Section>
    </Page>
  );
}
