import type { VNode } from 'preact';
import type { EventPage, FleetEvent } from '../../api/reports.ts';
import { href } from '../address-bar.ts';
import { call } from '../api.ts';
import { useLoad } from '../use-load.ts';
import { Badge, Section, type Tone } from './layout.tsx';
import { ClusterLink, NameLink } from './links.tsx';
import { Loaded } from './loaded.tsx';
import { When } from './status.tsx';

const LATEST_EVENTS = 10;

/** These go by the second half of an event's type. */
const TONES: Readonly<Record<string, Tone>> = {
  stale: 'bad',
  unhealthy: 'bad',
  refused: 'bad',
  down: 'bad',
  up: 'good',
  held: 'warn',
  drained: 'warn',
  removed: 'warn',
  active: 'good',
  healthy: 'good',
  undrained: 'good',
};

function EventItem({ event: { time, type, actor, cluster, name, message } }: { event: FleetEvent }): VNode {
  return (
    <li>
      <span class="note">
        <When time={time} />
      </span>
      <span>
        <Badge tone={TONES[type.split('.')[1] ?? ''] ?? 'plain'}>{type}</Badge>
      </span>{' '}
      <span>
        {name && <NameLink name={name} />}
        {name && cluster && ' in '}
        {cluster && <ClusterLink id={cluster} />}
        {(name || cluster) && ': '}
        {message} {actor && <span class="note">{`by ${actor}`}</span>}
      </span>
    </li>
  );
}

export function EventList({ page: { events, next } }: { page: EventPage }): VNode {
  if (events.length === 0) {
    // The Registry searches only so far at a time.
    return <p class="note">{next ? 'The events searched so far hold no match.' : 'There are no events to show.'}</p>;
  }
  return (
    <ol class="events">
      {events.map((event) => (
        <EventItem event={event} />
      ))}
    </ol>
  );
}

/** The latest events of one cluster or one name. */
export function LatestEvents(filter: { cluster?: string; name?: string }): VNode {
  const load = useLoad([filter], () => call('listEvents', { ...filter, order: 'newest', limit: LATEST_EVENTS }));
  return (
    <Section title="Latest events" aside={<a href={href('/events', filter)}>All of its events</a>}>
      <Loaded load={load} what="the events">
        {(page) => <EventList page={page} />}
      </Loaded>
    </Section>
  );
}
