import type { ComponentChildren, VNode } from 'preact';
import type { Span } from '../../api/timeline.ts';
import { unique } from '../../base/lists.ts';
import { formatDuration } from '../../base/time.ts';
import { call } from '../api.ts';
import { serverNow } from '../session.ts';
import { useLoad } from '../use-load.ts';
import { Capped } from './capped.tsx';
import { Badge, Section, Table } from './layout.tsx';
import { ClusterLink } from './links.tsx';
import { Loaded } from './loaded.tsx';
import { When } from './status.tsx';

const SPANS_IN_BANDS = 40;
const SPANS_AT_FIRST = 12;
const CLUSTERS_AT_FIRST = 5;

const STATE_TONES = { healthy: 'good', drained: 'warn', unhealthy: 'bad', stale: 'bad' } as const;

function lengthMs({ from, to }: Span): number | undefined {
  return from === null ? undefined : (to ? Date.parse(to) : serverNow()) - Date.parse(from);
}

/** An outage is measured to the second, since a minute more or less is what its story turns on. */
function lengthText(ms: number): string {
  return ms < 600_000 ? `${Math.round(ms / 1000)}s` : formatDuration(ms);
}

/** Joins the neighbouring spans in which no cluster was healthy. */
function outagesAmongSpans(spans: Span[]): Span[] {
  const outages: Span[] = [];
  for (const [at, span] of spans.entries()) {
    if (!span.isFailingOpen) continue;
    const earlier = spans[at - 1]?.isFailingOpen ? outages.pop() : undefined;
    outages.push(
      earlier ? { ...earlier, to: span.to, answering: unique([...earlier.answering, ...span.answering]) } : span,
    );
  }
  return outages;
}

function outageItem(outage: Span): VNode {
  const ms = lengthMs(outage);
  return (
    <p class="notice bad">
      {outage.to ? 'No cluster was healthy' : 'No cluster has been healthy'}
      {ms !== undefined && (
        <>
          {` for ${lengthText(ms)}, ${outage.to ? 'from' : 'since'} `}
          <When time={outage.from} />
        </>
      )}
      {`. The name failed open to ${outage.answering.join(', ')}.`}
    </p>
  );
}

/** Widths go by the logarithm of time, so that a minute's outage still shows in a month. */
function Band({ spans, cellOf }: { spans: Span[]; cellOf: (span: Span) => { style: string; label: string } }): VNode {
  return (
    <div class="band">
      {spans.map((span) => {
        const { style, label } = cellOf(span);
        const text = `${label}, from ${span.from ?? 'before the events that are kept'}`;
        return (
          <span
            class={style}
            role="img"
            aria-label={text}
            title={text}
            style={{ flexGrow: Math.log2(2 + (lengthMs(span) ?? 0) / 1000) }}
          />
        );
      })}
    </div>
  );
}

function Bands({ spans }: { spans: Span[] }): VNode {
  const ids = unique(spans.flatMap(({ clusters }) => clusters.map(({ cluster }) => cluster))).sort();
  const cellOf = (id: string) => (span: Span) => {
    const state = span.clusters.find(({ cluster }) => cluster === id)?.state;
    const isAnswering = span.answering.includes(id);
    if (!state) return { style: 'absent', label: `${id} did not offer it` };
    return {
      style: `${STATE_TONES[state]}${isAnswering ? ' answering' : ''}`,
      label: `${id} was ${state}${isAnswering ? ', and answering' : ''}`,
    };
  };
  const outageCell = ({ isFailingOpen }: Span) =>
    isFailingOpen ? { style: 'bad answering', label: 'outage' } : { style: 'absent', label: 'no outage' };
  return (
    <>
      <div class="bands">
        <strong>Outages</strong>
        <Band spans={spans} cellOf={outageCell} />
        {ids.map((id) => (
          <>
            <ClusterLink id={id} />
            <Band spans={spans} cellOf={cellOf(id)} />
          </>
        ))}
      </div>
      <p class="note">
        Time runs to the right, and long spans are shortened. Green is healthy, amber is drained, and red is unhealthy
        or stale. A cluster's band is solid while it answers.
      </p>
    </>
  );
}

function spanRow(span: Span): ComponentChildren[] {
  const { from, to, clusters, answering, isFailingOpen } = span;
  const ms = lengthMs(span);
  const troubles = clusters
    .filter(({ state }) => state !== 'healthy')
    .map(({ cluster, state, reason }) => (
      <>
        <ClusterLink id={cluster} /> <Badge tone={STATE_TONES[state]}>{state}</Badge>{' '}
        {reason?.replace(/^drained[:,]? ?/, '')}
      </>
    ));
  return [
    from ? <When time={from} /> : 'earlier',
    ms !== undefined && `${lengthText(ms)}${to ? '' : ' so far'}`,
    <>
      {isFailingOpen && <Badge tone="bad">failing open</Badge>}
      {clusters.length === 0 && <Badge tone="bad">in no cluster</Badge>}
      <Capped inline most={CLUSTERS_AT_FIRST} items={answering.map((id) => <ClusterLink id={id} />)} />
    </>,
    <Capped most={CLUSTERS_AT_FIRST} items={troubles} />,
  ];
}

/** Shows how each cluster has stood for a name, and which of them were answering. */
export function Timeline({ name }: { name: string }): VNode {
  const load = useLoad([name], () => call('nameTimeline', { name }));
  return (
    <Section title="Timeline">
      <Loaded load={load} what="the timeline">
        {({ spans, isCut }) =>
          spans.length === 0 ? (
            <p class="note">No cluster has offered this name.</p>
          ) : (
            <>
              <Capped most={3} items={outagesAmongSpans(spans).reverse().map(outageItem)} />
              <Bands spans={spans.slice(-SPANS_IN_BANDS)} />
              <Table
                titles={['From', 'For', 'Answering', 'Out of service']}
                rows={spans.toReversed().map(spanRow)}
                most={SPANS_AT_FIRST}
              />
              {isCut && <p class="note">Earlier spans are left out. The page of events goes further back.</p>}
            </>
          )
        }
      </Loaded>
    </Section>
  );
}
