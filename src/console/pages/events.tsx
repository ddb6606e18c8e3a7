import type { VNode } from 'preact';
import type { EventPage } from '../../api/reports.ts';
import { isoTime, parseClockTime, parseDuration } from '../../base/time.ts';
import type { Route } from '../address-bar.ts';
import { go, href } from '../address-bar.ts';
import { call } from '../api.ts';
import { EventList } from '../parts/event-list.tsx';
import { ClusterField, Form, TextField } from '../parts/fields.tsx';
import { Page, Section } from '../parts/layout.tsx';
import { StepLink } from '../parts/links.tsx';
import { Failure, Loaded } from '../parts/loaded.tsx';
import { serverNow } from '../session.ts';
import { useDraft } from '../use-input.ts';
import { usePagedLoad } from '../use-load.ts';

const PAGE_SIZE = 50;
const TIME_EXAMPLE = '2026-03-01T12:00Z, or 2h';

type Filter = Record<'name' | 'search' | 'cluster' | 'since' | 'until', string>;

/** There is no total, because the Registry would have to read every event to count the matches. */
function extentOf({ events, next }: EventPage): string {
  if (events.length === 0) return '';
  const count = events.length === 1 ? '1 event' : `${events.length} events`;
  return next ? `${count}, newest first` : `${count}, and none older`;
}

/** A time that was copied from a page stands for its whole second. A duration is counted back from now. */
function timeIn(text: string, roundUpMs = 0): string | undefined {
  const time = parseClockTime(text) ?? serverNow() - parseDuration(text);
  return text && Math.abs(time) < 1e14 ? isoTime(time + roundUpMs) : undefined;
}

function FilterForm({ filter }: { filter: Filter }): VNode {
  const [name, setName] = useDraft(filter.name);
  const [search, setSearch] = useDraft(filter.search);
  const [since, setSince] = useDraft(filter.since);
  const [until, setUntil] = useDraft(filter.until);
  const apply = (cluster: string): void =>
    go(
      href('/events', { name: name.trim(), search: search.trim(), cluster, since: since.trim(), until: until.trim() }),
    );
  return (
    <Form onSubmit={() => apply(filter.cluster)}>
      <TextField label="Name" placeholder="all that bears on web.shop, or a hostname" value={name} onChange={setName} />
      <TextField label="Piece of a name" placeholder="shop" value={search} onChange={setSearch} />
      <ClusterField label="Cluster" none="All" value={filter.cluster} onChange={apply} />
      <TextField label="From" placeholder={TIME_EXAMPLE} value={since} onChange={setSince} />
      <TextField label="Until" placeholder={TIME_EXAMPLE} value={until} onChange={setUntil} />
      <button type="submit">Filter</button>
    </Form>
  );
}

function Matches({ filter, after }: { filter: Filter; after: string | undefined }): VNode {
  const load = usePagedLoad([filter], after, () =>
    call('listEvents', {
      ...filter,
      since: timeIn(filter.since),
      until: timeIn(filter.until, 999),
      after,
      order: 'newest',
      limit: PAGE_SIZE,
    }),
  );
  return (
    <Loaded load={load} what="the events">
      {(page) => (
        <>
          <EventList page={page} />
          <div class="pager">
            <span class="note">{extentOf(page)}</span>
            <StepLink to={after ? href('/events', filter) : undefined}>Newest</StepLink>
            <StepLink to={page.next ? href('/events', { ...filter, after: page.next }) : undefined}>Older</StepLink>
          </div>
        </>
      )}
    </Loaded>
  );
}

export function EventsPage({ parameters }: Pick<Route, 'parameters'>): VNode {
  const { name = '', search = '', cluster = '', since = '', until = '', after } = parameters;
  const filter = { name, search, cluster, since, until };
  const badTime = [since, until].find((text) => text && !timeIn(text));
  return (
    <Page title="Events">
      <Section>
        <FilterForm filter={filter} />
        {badTime ? (
          <Failure>{`${badTime} is not a time. Write it as in ${TIME_EXAMPLE}.`}</Failure>
        ) : (
          <Matches filter={filter} after={after} />
        )}
      </Section>
    </Page>
  );
}
