import type { VNode } from 'preact';
import type { ClusterSummary } from '../../../api/admin.ts';
import type { GridRow, Overview } from '../../../api/reports.ts';
import { href } from '../../address-bar.ts';
import { Badge, Section } from '../../parts/layout.tsx';
import { ClusterLink, NameLink, PageLinks } from '../../parts/links.tsx';

/** With more clusters than this, their ids are turned on their sides. */
const MAX_WIDE_COLUMNS = 6;

/** Each state has a sign of its own, so that colour is never the only difference. */
const MARKS = {
  healthy: { sign: '✓', tone: 'good' },
  drained: { sign: '–', tone: 'warn' },
  unhealthy: { sign: '✕', tone: 'bad' },
  stale: { sign: '?', tone: 'bad' },
} as const;

function Mark({ state, label }: { state: keyof typeof MARKS; label?: string }): VNode {
  const { sign, tone } = MARKS[state];
  return (
    <span class={`mark ${tone}`} role="img" aria-label={label} aria-hidden={!label} title={label}>
      {sign}
    </span>
  );
}

function cell(state: GridRow['clusters'][number]['state'] | undefined, { id, stale }: ClusterSummary): VNode {
  if (!state) return <td key={id} />;
  const staleText = state === 'drained' ? 'stale and drained' : 'stale';
  return (
    <td key={id}>
      <Mark state={stale ? 'stale' : state} label={`${stale ? staleText : state} in ${id}`} />
    </td>
  );
}

function row({ name, clusters }: GridRow, columns: ClusterSummary[]): VNode {
  const states = new Map(clusters.map(({ id, state }) => [id, state]));
  const healthy = clusters.filter(({ state }) => state === 'healthy').length;
  const tone = healthy === clusters.length ? 'good' : 'warn';
  return (
    <tr key={name}>
      <th scope="row">
        <NameLink name={name} />
      </th>
      <td class="count">
        <Badge tone={healthy === 0 ? 'bad' : tone}>{`${healthy} of ${clusters.length}`}</Badge>
      </td>
      {columns.map((cluster) => cell(states.get(cluster.id), cluster))}
    </tr>
  );
}

/** A large fleet shows only the clusters that have a name on this page, and those with something wrong come first. */
function columnsOf({ clusters, grid }: Overview): ClusterSummary[] {
  if (clusters.length <= MAX_WIDE_COLUMNS) return clusters;
  const cells = grid.rows.flatMap((each) => each.clusters);
  const troubled = new Set(cells.filter(({ state }) => state !== 'healthy').map(({ id }) => id));
  const present = new Set(cells.map(({ id }) => id));
  return clusters
    .filter(({ id }) => present.has(id))
    .sort((a, b) => Number(troubled.has(b.id)) - Number(troubled.has(a.id)));
}

export function HealthGrid({ overview }: { overview: Overview }): VNode {
  const { grid } = overview;
  if (grid.total === 0) {
    return (
      <Section title="Shared names">
        <p class="note">There are none yet. Exported services, load balancers and hostnames will appear here.</p>
      </Section>
    );
  }
  const columns = columnsOf(overview);
  const isDense = columns.length > MAX_WIDE_COLUMNS;
  return (
    <Section title="Shared names" aside={<span class="note">The least healthy come first.</span>}>
      <div class="scroller">
        <table class={isDense ? 'health dense' : 'health'}>
          <thead>
            <tr>
              <th scope="col">Name</th>
              <th scope="col" class="count">
                Healthy
              </th>
              {columns.map(({ id }) => (
                <th scope="col" class="cluster" key={id}>
                  <ClusterLink id={id} />
                </th>
              ))}
            </tr>
          </thead>
          <tbody>{grid.rows.map((each) => row(each, columns))}</tbody>
        </table>
      </div>
      <ul class="words legend note" aria-label="Legend">
        {(Object.keys(MARKS) as (keyof typeof MARKS)[]).map((state) => (
          <li>
            <Mark state={state} /> {state}
          </li>
        ))}
        <li>An empty cell is a cluster that does not have the name.</li>
        {isDense && <li>{`There are ${columns.length} columns, so you may have to scroll sideways.`}</li>}
      </ul>
      <PageLinks paged={grid} addressOf={(page) => href('/', { page })} />
    </Section>
  );
}
